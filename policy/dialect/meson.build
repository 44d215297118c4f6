sources += files(
  'dialect.c',
  'native.c',
  'pragma.c',
  'rewrite.c',
  'scanner.c',
)
