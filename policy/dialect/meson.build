sources += files(
  'dialect.c',
  'infer.c',
  'lexeme.c',
  'native.c',
  'pragma.c',
  'rewrite.c',
  'scanner.c',
  'shape.c',
  'term.c',
)
