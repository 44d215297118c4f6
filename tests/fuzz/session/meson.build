extras += {
  'session': declare_dependency(
    sources: files('conversation.c', 'puppet.c', 'rig.c', 'scarcity.c'),
    link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=guard_judge',
  ),
}
