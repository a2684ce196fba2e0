unit_tests += {'ha': [
  files('suite.c', 'test_access.c', 'test_host.c', 'test_joining.c', 'test_takeover.c',
        'test_term.c', 'transcript.c'),
  [zkha]]}
