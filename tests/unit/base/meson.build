unit_tests += {
  'args': [files('test_args.c'), rm_base],
  'log': [files('test_log.c'), rm_base],
  'text': [files('test_text.c'), rm_base],
  'units': [files('test_units.c'), rm_base],
}
