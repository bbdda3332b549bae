harness = declare_dependency(
  link_with: static_library('harness', 'support/harness.c', dependencies: check,
    c_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root())),
  include_directories: 'support',
  dependencies: check)

subdir('sanitize')
subdir('schema')
subdir('fuzz')
