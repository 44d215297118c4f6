sources += files(
  'column.c',
  'errors.c',
  'grants.c',
  'mysql.c',
  'query.c',
)
needs += [dependency('libmariadb')]
