unit_tests += {'job-line': [files('test_line.c'), cli_job_parser]}
