sbx_sources = files(
  'doctor.c',
  'files.c',
  'flags.c',
  'main.c',
  'run.c',
  'sanitize.c',
)

up_from_bin = []
foreach part : get_option('bindir').split('/')
  up_from_bin += '..'
endforeach

sbx = executable('sbx', sbx_sources, dependencies: sandbox_dep, install: true,
  install_rpath: '$ORIGIN' / '/'.join(up_from_bin) / get_option('libdir'))
