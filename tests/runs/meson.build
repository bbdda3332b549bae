foreach name : [
  'ordinary',
]
  test('runs-' + name, pytest, args: [pytest_args, files('test_' + name + '.py')],
    env: test_env, depends: sbx, suite: 'runs', timeout: 300)
endforeach
