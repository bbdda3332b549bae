test('network-rules',
  executable('test-network-rules', 'rules.c', dependencies: [harness, internal_dep]),
  suite: 'network', timeout: 300)
