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
]

foreach name : fuzz_targets
  if get_option('fuzz')
    executable('fuzz-' + name, name + '.c', dependencies: [internal_dep, network_parsers_dep],
      link_args: '-fsanitize=fuzzer')
  else
    static_library('fuzz-' + name, name + '.c', dependencies: [internal_dep, network_parsers_dep])
  endif
endforeach
