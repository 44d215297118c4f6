sources += files(
  'catalog.c',
  'chore.c',
  'link.c',
  'plan.c',
)
