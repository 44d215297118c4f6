sources += files(
  'base64.c', 'sasl.c', 'greeting.c', 'network.c', 'options.c', 'preamble.c', 'scram.c',
  'startup.c',
)
needs += [dependency('libcrypto'), dependency('libidn')]
