sources += files(
  'chart.c',
  'json.c',
  'latencies.c',
  'parameter.c',
  'phrase.c',
  'scoreboard.c',
  'target.c',
  'terminal.c',
  'turn.c',
  'vetting.c',
)
needs += [dependency('libpq'), cc.find_library('m')]
