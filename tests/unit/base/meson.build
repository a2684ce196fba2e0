unit_tests += {
  'args': [files('test_args.c'), rm_base],
  'log': [files('test_log.c'), rm_base],
  'text': [files('test_text.c'), rm_base],
  'units': [files('test_units.c'), rm_base],
  'config': [files('test_config.c'), rm_config],
  'config-docs': [files('test_config_docs.c'), [rm_config, declare_dependency(
    compile_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()))]],
}
