sources += files(
  'choices.c',
  'compact.c',
  'condition.c',
  'envelope.c',
  'json.c',
  'json_parse.c',
  'load.c',
  'lookalike.c',
  'match.c',
  'matcher.c',
  'number.c',
  'tester.c',
  'value.c',
)
needs += [dependency('json-c')]
