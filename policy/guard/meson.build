sources += files(
  'arena.c',
  'call.c',
  'exempt.c',
  'foreign.c',
  'grammar.c',
  'guard.c',
  'judge.c',
  'names.c',
  'outline.c',
  'parser.c',
  'query.c',
  'redact.c',
  'setting.c',
  'tokens.c',
  'tree.c',
)
needs += [
  cc.find_library('pg_query', static: true, has_headers: 'pg_query.h'),
  dependency('threads'),
]
