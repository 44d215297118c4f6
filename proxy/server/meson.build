sources += files('address.c', 'listener.c', 'server.c', 'staff.c')
