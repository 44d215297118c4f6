sources += files(
  'array.c',
  'bytes.c',
  'calendar.c',
  'codec.c',
  'decimal.c',
  'float.c',
  'interval.c',
  'moment.c',
  'number.c',
  'scan.c',
  'type.c',
)
