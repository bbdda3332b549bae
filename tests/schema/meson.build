# The schema validator's tests.
schema_expect = static_library('schema-expect', 'expect.c', dependencies: [harness, internal_dep])

foreach name : ['documents', 'keywords', 'limits', 'patterns', 'suite']
  test('schema-' + name,
    executable('test-schema-' + name, name + '.c', link_with: schema_expect,
      dependencies: [harness, internal_dep, dependency('threads')]),
    suite: 'schema', timeout: 300)
endforeach
