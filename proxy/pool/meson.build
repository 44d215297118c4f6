sources += files('pool.c', 'share.c', 'slot.c')
