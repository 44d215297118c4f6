sources = files(
  'authority.c',
  'tls.c',
)
needs = [protocol, dependency('openssl')]

certs = declare_dependency(
  link_with: static_library('certs', sources, include_directories: root, dependencies: needs),
  include_directories: root,
  dependencies: needs,
)
