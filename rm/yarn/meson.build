# Parts of minirmd.
yarn_sources = files(
  'application.c',
  'cluster.c',
  'ha.c',
  'listing.c',
  'port.c',
  'query.c',
  'script.c',
  'submit.c',
)
