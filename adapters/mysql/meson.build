sources += files(
  'column.c',
  'errors.c',
  'grants.c',
  'mysql.c',
  'query.c',
  'session.c',
)
needs += [dependency('libmariadb')]
