# Benchmarks: each prints ratios measured in one run.
benchmark('sanitize',
  executable('bench-sanitize', 'sanitize.c',
    dependencies: [internal_dep, cc.find_library('m', required: false)]),
  timeout: 300)
