unit_tests += {
  'store-batch': [files('test_batch.c'), zkha],
  'store-journal': [files('test_journal.c'), zkha],
  'store-map': [files('test_map.c'), zkha],
}
