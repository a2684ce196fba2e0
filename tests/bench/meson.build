executable('swarm', 'swarm.c', dependencies: [rm_base, rm_config, rm_rpc, proto['rm']])
executable('floor', 'floor.c', dependencies: [libuv, zookeeper])
executable('calls', 'calls.c', dependencies: zkha)
