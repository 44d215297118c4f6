sources += files('document.c', 'faults.c', 'node.c', 'surrogates.c', 'syntax.c', 'text.c')
needs += [dependency('yaml-0.1')]
