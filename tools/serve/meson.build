microhttpd = dependency('libmicrohttpd', version: '>= 0.9.71', required: get_option('serve'))
if not microhttpd.found()
  subdir_done()
endif

sbx_serve = executable('sbx-serve',
  'clients.c',
  'exchange.c',
  'fusion.c',
  'http.c',
  'listener.c',
  'main.c',
  'metrics.c',
  'routes.c',
  'stream.c',
  'tokens.c',
  embed.process('openapi.json'),
  dependencies: [service_dep, microhttpd],
  install: true, install_dir: delegate_folder, install_rpath: '$ORIGIN/..')

configure_file(input: 'sbx-serve.service.in', output: 'sbx-serve.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system')
install_data('sbx-serve.sysusers', rename: 'sbx-serve.conf', install_dir: 'lib/sysusers.d')
