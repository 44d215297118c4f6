sources += files('answer.c', 'cases.c', 'ground.c', 'inquiry.c', 'signature.c')
