sources += files('answer.c', 'cases.c', 'ground.c', 'inquiry.c', 'lone.c', 'proofread.c',
  'signature.c')
