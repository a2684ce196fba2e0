rpc_fixture = declare_dependency(
  dependencies: rm_rpc,
  link_with: static_library('rpc-fixture', 'fixture.c', dependencies: [rm_rpc, check],
                            build_by_default: false))

unit_tests += {
  'rpc-key': [files('key.c'), rm_config],
  'rpc-frame': [files('frame.c'), rm_rpc],
  'rpc-link': [files('link.c'), rpc_fixture],
  'rpc-server': [files('server.c'), rpc_fixture],
  'rpc-client': [files('client.c'), rpc_fixture],
}
