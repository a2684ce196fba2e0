rm_base = declare_dependency(
  include_directories: includes,
  dependencies: [libuv, libcrypto, threads],
  link_with: static_library('base',
    'alloc.c',
    'args.c',
    'error.c',
    'files.c',
    'help.c',
    'log.c',
    'shell.c',
    'text.c',
    'units.c',
    include_directories: includes, dependencies: [libuv, libcrypto, threads]))
