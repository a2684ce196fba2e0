# What needs no RM. The unit tests link it too.
node_dependencies = [rm_base, proto['rm']]
rm_node = declare_dependency(
  dependencies: node_dependencies,
  link_with: static_library('node',
    'cgroup.c',
    'files.c',
    'lease.c',
    'ledger.c',
    'pool.c',
    'tasks.c',
    'user.c',
    'workdir.c',
    'supervisor/capture.c',
    'supervisor/environment.c',
    'supervisor/fate.c',
    'supervisor/guard.c',
    'supervisor/run.c',
    'supervisor/spawn.c',
    'supervisor/start.c',
    'supervisor/supervisor.c',
    'supervisor/tree.c',
    dependencies: node_dependencies))

programs += {'minirm-node': [
  files('agent.c', 'main.c', 'prune.c', 'reads.c', 'reports.c', 'session.c'),
  [rm_node, rm_config, rm_rpc]]}
