# From text to a checked job, with no I/O: also built into tests and fuzzers.
cli_job_parser = declare_dependency(
  sources: files('draft.c', 'fields.c', 'ids.c', 'line.c'),
  dependencies: [rm_base, rm_model, jansson])

cli_dependencies += cli_job_parser
cli_sources += files(
  'bulk.c',
  'jobfile.c',
  'kill.c',
  'list.c',
  'logs.c',
  'nodes.c',
  'operands.c',
  'pages.c',
  'precheck.c',
  'queues.c',
  'relay.c',
  'run.c',
  'show.c',
  'status.c',
  'submit.c',
  'submitter.c',
  'wait.c',
)
