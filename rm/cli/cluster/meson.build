cli_sources += files(
  'cluster.c',
  'launch.c',
  'local.c',
  'members.c',
  'plan.c',
  'ports.c',
  'process.c',
  'ready.c',
  'updown.c',
  'zookeeper.c',
)
