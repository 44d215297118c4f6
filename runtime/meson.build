sources = files(
  'crew.c',
  'log.c',
  'loop.c',
  'stream.c',
)
needs = [protocol, dependency('libevent_core'), dependency('openssl'), dependency('threads')]

runtime = declare_dependency(
  link_with: static_library('runtime', sources, include_directories: root, dependencies: needs),
  include_directories: root,
  dependencies: needs,
)
