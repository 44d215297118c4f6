sources += files('pace.c', 'pool.c', 'share.c', 'slot.c')
