# One libFuzzer target for each NAME.c here, seeded from corpus/NAME. Without -Dfuzz=true they are
# compiled and not linked, so that they keep building.
fuzz_targets = [
  'allow',
  'dns',
  'inspector',
  'policy',
  'protocol',
  'sanitize',
  'schema',
  'streams',
]
fuzzed = [internal_dep, network_parsers_dep, stream_parsers_dep]

foreach name : fuzz_targets
  if get_option('fuzz')
    executable('fuzz-' + name, name + '.c', dependencies: fuzzed, link_args: '-fsanitize=fuzzer')
  else
    static_library('fuzz-' + name, name + '.c', dependencies: fuzzed)
  endif
endforeach
