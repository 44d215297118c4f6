sources += files('functions.c', 'link.c', 'login.c', 'replies.c', 'round.c', 'source.c')
needs += [dependency('libpq')]
