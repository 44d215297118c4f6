sources += files('document.c', 'faults.c', 'node.c', 'surrogates.c')
needs += [dependency('yaml-0.1')]
