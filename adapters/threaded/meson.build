sources += files(
  'catalog.c',
  'chore.c',
  'link.c',
  'parameters.c',
  'plan.c',
  'rows.c',
)
