sources += files(
  'action.c',
  'check.c',
  'fixture.c',
  'probe.c',
  'query.c',
  'rules.c',
  'shape.c',
  'template.c',
  'trial.c',
)
