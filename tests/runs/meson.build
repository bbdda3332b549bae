foreach name : [
  'command',
  'ordinary',
  'sanitized',
]
  test('runs-' + name, pytest, args: [pytest_args, files('test_' + name + '.py')],
    env: test_env, depends: sbx, suite: 'runs', timeout: 300)
endforeach
