sources += files('lease.c', 'pace.c', 'pool.c', 'queue.c', 'share.c', 'slot.c')
