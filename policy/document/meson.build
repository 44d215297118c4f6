sources += files('document.c', 'faults.c', 'node.c')
needs += [dependency('yaml-0.1')]
