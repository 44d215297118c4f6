# Each NAME_fuzz.c is one target. Without libFuzzer it becomes a test that replays corpus/NAME.
if get_option('fuzz')
  driver = declare_dependency(link_args: '-fsanitize=fuzzer')
else
  driver = declare_dependency(
    link_with: static_library('replay', 'replay.c', include_directories: root),
  )
endif

# What a target needs besides its own file.
extras = {}
subdir('session')

foreach path : run_command('find', '.', '-name', '*_fuzz.c', check: true).stdout().split()
  name = path.split('/')[1].split('_fuzz')[0]
  program = executable('fuzz_' + name, path, dependencies: [proxy, driver, extras.get(name, [])])
  test('fuzz_' + name, program, args: meson.current_source_dir() / 'corpus' / name, timeout: 120)
endforeach
