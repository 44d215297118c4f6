sources += files(
  'answer.c',
  'cases.c',
  'fetch.c',
  'ground.c',
  'inquiry.c',
  'lone.c',
  'proofread.c',
  'signature.c',
)
