sources += files(
  'config.c', 'deployment.c', 'fields.c', 'fingerprint.c', 'grounding.c', 'ini.c', 'origin.c',
  'reference.c', 'sources.c', 'users.c',
)
