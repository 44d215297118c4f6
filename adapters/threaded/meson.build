sources += files(
  'chore.c',
  'link.c',
  'plan.c',
)
