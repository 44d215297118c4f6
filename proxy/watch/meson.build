sources += files(
  'audit.c',
  'book.c',
  'census.c',
  'entry.c',
  'health.c',
  'instruments.c',
  'lane.c',
  'readings.c',
  'watch.c',
)
