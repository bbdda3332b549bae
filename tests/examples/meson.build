test('examples', pytest, args: [pytest_args, files('test_examples.py')],
  env: test_env, suite: 'examples', timeout: 600)
