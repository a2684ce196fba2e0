unit_tests += {
  'model-rules': [files('fixture.c', 'test_rules.c'), rm_model],
  'model-books': [files('fixture.c', 'test_books.c'), rm_model],
}
