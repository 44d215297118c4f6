sources += files('json.c')
needs += [dependency('json-c')]
