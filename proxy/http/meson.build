sources += files('metrics.c', 'office.c', 'pages.c', 'visitors.c')
needs += [dependency('libevent_extra'), dependency('libevent_openssl')]
