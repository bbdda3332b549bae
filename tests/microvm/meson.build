# The tests that boot nothing. tests/microvm/run has the rest.
if has_microvm
  test('providers-microvm', pytest, args: [pytest_args, files('test_builder.py', 'test_start.py')],
    env: test_env, depends: [libsandbox, sbx], suite: 'providers', timeout: 120)
endif
