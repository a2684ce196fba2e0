rm_rpc_dependencies = [rm_base, rm_config, proto['ipc'], proto['rm'], libuv, libssl, libcrypto,
                       threads]

rm_rpc = declare_dependency(
  dependencies: rm_rpc_dependencies,
  link_with: static_library('rpc',
    # Both ends
    'buffer.c', 'channel.c', 'frame.c', 'methods.c', 'resolver.c', 'tls.c',
    # Calling
    'client.c', 'dialer.c', 'finder.c', 'link.c',
    # Serving
    'call.c', 'connection.c', 'lanes.c', 'server.c', 'tiers.c',
    dependencies: rm_rpc_dependencies))
