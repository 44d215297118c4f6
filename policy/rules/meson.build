sources += files(
  'action.c',
  'check.c',
  'fixture.c',
  'member.c',
  'probe.c',
  'query.c',
  'rules.c',
  'template.c',
  'trial.c',
)
