sources += files(
  'conninfo.c',
  'functions.c',
  'link.c',
  'login.c',
  'replies.c',
  'round.c',
  'source.c',
)
needs += [dependency('libpq')]
