sources += files(
  'dialogue.c',
  'fill.c',
  'header.c',
  'http.c',
  'link.c',
  'mcp.c',
  'path.c',
  'records.c',
  'rpc.c',
  'site.c',
  'sse.c',
  'status.c',
  'tool.c',
  'transfer.c',
)
needs += [dependency('libcurl', version: '>= 7.85'), dependency('libcrypto')]
