private_include = include_directories('.')

util_sources = files('util/buffer.c', 'util/error.c')
subdir('sanitize')

# Every object of the library, with its internal symbols still reachable by tests.
internal = static_library('internal', util_sources, sanitize_sources,
  include_directories: [public_include, private_include],
  dependencies: [jansson, pcre2],
  gnu_symbol_visibility: 'hidden', pic: true)
internal_dep = declare_dependency(link_with: internal, dependencies: [jansson, pcre2],
  include_directories: [public_include, private_include])
