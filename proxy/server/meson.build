sources += files('address.c', 'listener.c', 'reload.c', 'server.c', 'staff.c', 'tour.c')
