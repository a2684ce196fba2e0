unit_tests += {'node': [
  files('cgroup_test.c', 'environment_test.c', 'fate_test.c', 'files_test.c', 'ledger_test.c',
        'suite.c', 'tasks_test.c'),
  [rm_node]]}
