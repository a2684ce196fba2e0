project('minirm', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-DMINIRM_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla', '-Wformat=2',
  '-Wno-format-nonliteral', '-fstack-protector-strong',
  cc.get_supported_arguments('-Wno-format-truncation'),
  language: 'c')
# As distributions build it, so that its extra warnings are seen here first.
if get_option('optimization') != '0' and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif

# Project headers are named from the top ("rm/base/log.h"); the public one is <zkha.h>.
includes = include_directories('.', 'include')

libuv = dependency('libuv')
protobuf_c = dependency('libprotobuf-c')
libssl = dependency('libssl', version: '>= 3.0')
libcrypto = dependency('libcrypto', version: '>= 3.0')
jansson = dependency('jansson')
inih = dependency('inih')
threads = dependency('threads')
zookeeper = declare_dependency(
  compile_args: '-DTHREADED',
  dependencies: cc.find_library('zookeeper_mt', has_headers: 'zookeeper/zookeeper.h'))
# Lists and red-black trees: libbsd's <bsd/sys/queue.h> and <bsd/sys/tree.h>, headers only.
cc.has_header('bsd/sys/tree.h', required: true)

# Directories add to this: a program's name, and its [files, dependencies].
programs = {}
subdir('proto')
subdir('ha')
subdir('statestore')
subdir('rm')
subdir('bin')
subdir('deploy')
subdir('examples')

check = dependency('check', required: get_option('tests'))
if check.found()
  subdir('tests')
endif
