# Benchmarks: each prints ratios measured in one run.
foreach name : ['sanitize', 'schema']
  benchmark(name,
    executable('bench-' + name, name + '.c', dependencies: [internal_dep, cc.find_library('m')]),
    timeout: 300)
endforeach
