# The tests that link it supply zkha_commit() and zkha_get(), real or not.
rm_model = declare_dependency(
  dependencies: [rm_base, proto['rm']],
  link_with: static_library('model',
    'apply.c',
    'chores.c',
    'describe.c',
    'edit.c',
    'filing.c',
    'jobs.c',
    'model.c',
    'nodes.c',
    'records.c',
    'scheduler.c',
    'spec.c',
    'tasks.c',
    'trees.c',
    'walk.c',
    dependencies: [rm_base, proto['rm']]))
