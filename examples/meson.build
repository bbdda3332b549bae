foreach name : [
  'agent',
  'files',
  'hello',
  'sanitize',
]
  executable(name, name + '.c', dependencies: sandbox_dep)
endforeach
