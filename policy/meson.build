sources = []
needs = [protocol]
subdir('dialect')
subdir('document')
subdir('guard')
subdir('match')
subdir('rules')

policy = declare_dependency(
  link_with: static_library('policy', sources, include_directories: root, dependencies: needs),
  include_directories: root,
  dependencies: needs,
)
