cli_sources = files('json.c', 'main.c', 'session.c', 'stdout.c', 'table.c', 'yarn_site.c')
cli_dependencies = [rm_base, rm_config, rm_rpc, proto['rm'], jansson]

# Each adds to the two lists above.
subdir('jobs')
subdir('cluster')
subdir('admin')
subdir('watch')

programs += {'minirm': [cli_sources, cli_dependencies]}
