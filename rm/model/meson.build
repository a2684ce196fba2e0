# The tests that link it supply zkha_commit() and zkha_get(), real or not.
rm_model = declare_dependency(
  dependencies: [rm_base, proto['rm']],
  link_with: static_library('model',
    'edit.c',
    'records.c',
    'spec.c',
    dependencies: [rm_base, proto['rm']]))
