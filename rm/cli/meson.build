cli_sources = files('json.c', 'main.c', 'session.c', 'stdout.c', 'table.c')
cli_dependencies = [rm_base, get_variable('rm_config', []), get_variable('rm_rpc', []), proto['rm'],
                    jansson]

# Each adds to the two lists above.
subdir('jobs')
subdir('cluster')
subdir('admin')

minirm = executable('minirm', cli_sources, dependencies: cli_dependencies, install: true,
                    link_args: is_variable('rm_rpc') ? [] : '-Wl,--unresolved-symbols=ignore-all')
