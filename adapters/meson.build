sources = files(
  'conceal.c',
  'registry.c',
  'request.c',
)
needs = [certs, policy, runtime]
subdir('mysql')
subdir('postgres')
subdir('sqlite')
subdir('threaded')
subdir('web')

adapters = declare_dependency(
  link_with: static_library('adapters', sources, include_directories: root, dependencies: needs),
  include_directories: root,
  dependencies: needs,
)
