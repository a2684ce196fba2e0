rm_base = declare_dependency(
  include_directories: includes,
  dependencies: [libuv, threads],
  link_with: static_library('base',
    'alloc.c',
    'error.c',
    'shell.c',
    include_directories: includes, dependencies: [libuv, threads]))
