project('groundwire', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 1.0',
  default_options: [
    'c_std=c2x', # C23, as Debian's meson spells it
    'buildtype=debugoptimized',
    'warning_level=2',
    'b_pie=true',
  ],
)

cc = meson.get_compiler('c')
if not cc.version().version_compare(cc.get_id() == 'clang' ? '>= 22' : '>= 16')
  error('Groundwire needs GCC 16, not @0@ @1@. Put it first on PATH, or name it in CC.'.format(
    cc.get_id(), cc.version()))
endif

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DGROUNDWIRE_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wconversion',
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
    '-Wno-missing-field-initializers',
    '-fstack-clash-protection',
    '-fstack-protector-strong',
    '-fcf-protection',
    '-fzero-init-padding-bits=all',
  ),
  language: 'c',
)
if get_option('optimization') != '0' and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=3', language: 'c')
endif

# libpg_query carries copies of libc's and libpq's functions, which must not replace the originals.
# Clang's sanitizers are static libraries too, and their malloc must.
hidden = get_option('fuzz') ? 'libpg_query.a' : 'ALL'
add_project_link_arguments('-Wl,--exclude-libs,' + hidden, '-Wl,-z,relro,-z,now', language: 'c')

root = include_directories('.')

subdir('protocol')
subdir('policy')
subdir('certs')
subdir('runtime')
subdir('adapters')
subdir('proxy')
subdir('packaging')
if get_option('tests')
  subdir('tests/unit')
endif
if get_option('tests') or get_option('fuzz')
  subdir('tests/fuzz')
endif
