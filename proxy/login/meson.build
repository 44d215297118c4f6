sources += files('caller.c', 'handshake.c', 'login.c', 'method.c', 'opening.c', 'proof.c', 'refresh.c')
