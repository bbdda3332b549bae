sbx_mcp = executable('sbx-mcp',
  'calls.c',
  'catalog.c',
  'main.c',
  'protocol.c',
  'rpc.c',
  embed.process('tools.json'),
  dependencies: service_dep,
  install: true, install_dir: delegate_folder, install_rpath: '$ORIGIN/..')
