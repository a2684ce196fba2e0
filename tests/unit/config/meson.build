unit_tests += {
  'config': [files('test_config.c'), rm_config],
  'config-docs': [files('test_config_docs.c'), [rm_config, declare_dependency(
    compile_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()))]],
  'key': [files('test_key.c'), rm_config],
}
