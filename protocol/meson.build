sources = files(
  'bind.c',
  'buffer.c',
  'cursor.c',
  'error.c',
  'message.c',
  'pairs.c',
  'result.c',
  'slice.c',
  'table.c',
)
needs = []
subdir('login')
subdir('values')

protocol = declare_dependency(
  link_with: static_library('protocol', sources, include_directories: root, dependencies: needs,
    implicit_include_directories: false), # our limits.h must not hide libc's
  include_directories: root,
  dependencies: needs,
)
