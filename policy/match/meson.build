sources += files(
  'choices.c',
  'compact.c',
  'condition.c',
  'envelope.c',
  'json.c',
  'json_parse.c',
  'judge.c',
  'load.c',
  'lookalike.c',
  'match.c',
  'matcher.c',
  'number.c',
  'value.c',
)
needs += [dependency('json-c')]
