unit_tests += {'node': [
  files('suite.c', 'test_cgroup.c', 'test_environment.c', 'test_fate.c', 'test_files.c',
        'test_ledger.c', 'test_tasks.c'),
  [rm_node]]}
