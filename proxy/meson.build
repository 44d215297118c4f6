sources = files(
)
needs = [adapters]
subdir('admin')
subdir('bench')
subdir('config')
subdir('console')
subdir('ground')
subdir('http')
subdir('login')
subdir('pool')
subdir('server')
subdir('session')
subdir('watch')

proxy = declare_dependency(
  link_with: static_library('proxy', sources, include_directories: root, dependencies: needs),
  include_directories: root,
  dependencies: needs,
)
subdir('commands')
