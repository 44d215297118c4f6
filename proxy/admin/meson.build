sources += files('admin.c', 'sheet.c', 'views.c')
