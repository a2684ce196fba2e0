# These two do not touch the cluster, and have unit tests.
backup_sources = files('backup_file.c', 'revive.c')
backup_dependencies = [rm_model, proto['backup'], libcrypto, zkha]

cli_sources += backup_sources
cli_sources += files(
  'admin.c',
  'check.c',
  'direct.c',
  'dump.c',
  'key.c',
  'report.c',
  'service.c',
  'status.c',
  'store.c',
  'survey.c',
  'token.c',
  'transition.c',
)
cli_dependencies += [backup_dependencies, zkfc_group]
