sources += files('http.c', 'metrics.c', 'pages.c', 'visitors.c')
needs += [dependency('libevent_extra'), dependency('libevent_openssl')]
