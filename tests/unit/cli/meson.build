unit_tests += {
  'job-line': [files('test_line.c'), cli_job_parser],
  'revive': [files('test_revive.c') + backup_sources, backup_dependencies],
}
