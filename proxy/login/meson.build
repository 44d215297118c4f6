sources += files('caller.c', 'login.c', 'method.c')
