# The product's own objects are linked as they are. Where the simulation defines a function, as it
# does for libuv and for rm/rpc's sockets, the linker leaves the library's out.
product = meson.project_source_root()
sim_dependencies = [rm_base, rm_config, rm_rpc, rm_model, zkha]

sim_server = static_library('sim-server',
  objects: executables['minirmd'].extract_objects(server_sources),
  build_by_default: false)

# These few are compiled again, each behind a header that says why.
sim_store = static_library('sim-store',
  product / 'statestore/journal.c', product / 'statestore/writer.c',
  c_args: ['-include', 'tests/sim/store_scale.h'],
  dependencies: sim_dependencies,
  build_by_default: false)
sim_agent_sources = []
foreach name : ['agent', 'lease', 'ledger', 'files', 'reports', 'session', 'tasks']
  sim_agent_sources += product / 'rm/node' / name + '.c'
endforeach
sim_agent = static_library('sim-agent', sim_agent_sources,
  c_args: ['-include', 'tests/sim/node_seams.h'],
  dependencies: sim_dependencies,
  build_by_default: false)

executable('sim',
  'main.c', 'nemesis.c', 'nodes.c', 'oracle.c', 'rms.c', 'scenario.c', 'truth.c', 'users.c',
  'words.c',
  'rpc/link.c', 'rpc/server.c',
  'world/loop.c', 'world/network.c', 'world/process.c', 'world/system.c', 'world/world.c',
  'zookeeper/cases.c', 'zookeeper/cases_model.c', 'zookeeper/client.c',
  'zookeeper/ensemble.c', 'zookeeper/tree.c',
  link_whole: sim_store,
  link_with: [sim_server, sim_agent],
  dependencies: sim_dependencies,
  build_by_default: false)

executable('zookeeper-cases', 'words.c', 'zookeeper/cases.c', 'zookeeper/cases_real.c',
  dependencies: zkha,
  build_by_default: false)
