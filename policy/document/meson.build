sources += files(
  'document.c', 'faults.c', 'node.c', 'surrogates.c', 'syntax.c', 'text.c', 'write.c',
)
needs += [dependency('yaml-0.1')]
