foreach name : [
  'files',
  'hello',
]
  executable(name, name + '.c', dependencies: sandbox_dep)
endforeach
