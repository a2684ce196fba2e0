unit = declare_dependency(
  include_directories: includes,
  dependencies: check,
  link_with: static_library('unit', 'main.c', include_directories: includes, dependencies: check))

# Each directory adds to this: the program's name, and its [sources, dependencies].
unit_tests = {}
subdir('ha')
subdir('statestore')
subdir('base')
subdir('config')
subdir('rpc')
subdir('model')
subdir('node')
subdir('cli')
subdir('zkfc')

foreach name, parts : unit_tests
  program = executable('test-' + name, parts[0], dependencies: [unit, parts[1]],
                       build_by_default: false)
  test(name, program, env: {'CK_DEFAULT_TIMEOUT': '120'}, timeout: 600)
endforeach
