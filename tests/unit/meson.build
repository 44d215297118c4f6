# Each NAME_test.c is one program. Its folder names the only library that it may link.
libraries = {
  'protocol': protocol,
  'policy': policy,
  'certs': certs,
  'runtime': runtime,
  'adapters': adapters,
  'proxy': proxy,
}
check = dependency('check')
runner = static_library('runner', 'runner.c', include_directories: root, dependencies: check)

foreach path : run_command('find', '.', '-name', '*_test.c', check: true).stdout().split()
  parts = path.split('/')
  name = parts[1] + '_' + parts[2].split('.')[0]
  program = executable(name, path, link_with: runner, dependencies: [libraries[parts[1]], check])
  test(name, program, timeout: 120)
endforeach
