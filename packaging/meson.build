install_man('groundwire.1')

# Not under /etc, where installing again would overwrite an operator's files.
install_data('etc/groundwire.ini', 'etc/grounding.yaml',
  install_dir: get_option('datadir') / 'doc/groundwire/examples',
)
