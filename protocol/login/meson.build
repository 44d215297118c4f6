sources += files('base64.c', 'exchange.c', 'greeting.c', 'options.c', 'scram.c', 'startup.c')
needs += [dependency('libcrypto'), dependency('libidn')]
