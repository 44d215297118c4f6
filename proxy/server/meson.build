sources += files('address.c', 'circuit.c', 'listener.c', 'reload.c', 'server.c', 'staff.c')
