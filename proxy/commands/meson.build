groundwire = executable('groundwire',
  files('bench.c', 'check.c', 'credentials.c', 'demo.c', 'main.c', 'report.c', 'serve.c', 'single.c', 'tour.c'),
  dependencies: [proxy, dependency('libpq'), dependency('sqlite3')],
  install: true,
)
