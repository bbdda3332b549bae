# The real engines are slow to start, and have commands of their own in this folder.
foreach name : ['native', 'landlock']
  test('providers-' + name, pytest, args: [pytest_args, files('test_conformance.py')],
    env: test_env + {'SBX_TEST_PROVIDER': '--provider=' + name},
    depends: [libsandbox, sbx], suite: 'providers', timeout: 300)
endforeach

if '-DHAVE_RUNNER' in broker_args
  test('providers-broker', pytest, args: [pytest_args, files('test_broker.py')],
    env: test_env, depends: [libsandbox, sbx], suite: 'providers', timeout: 300)
endif
