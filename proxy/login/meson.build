sources += files('caller.c', 'login.c', 'method.c', 'opening.c', 'proof.c', 'refresh.c')
