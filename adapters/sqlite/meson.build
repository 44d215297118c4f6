sources += files(
  'costly.c',
  'database.c',
  'query.c',
  'sqlite.c',
  'value.c',
)
needs += [dependency('sqlite3'), cc.find_library('m')]
