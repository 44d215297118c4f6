sources += files(
  'exchange.c',
  'link.c',
  'plan.c',
)
