rpc_fixture = declare_dependency(
  dependencies: rm_rpc,
  link_with: static_library('rpc-fixture', 'fixture.c', dependencies: [rm_rpc, check],
                            build_by_default: false))

unit_tests += {
  'rpc-frame': [files('test_frame.c'), rm_rpc],
  'rpc-link': [files('test_link.c'), rpc_fixture],
  'rpc-server': [files('test_server.c'), rpc_fixture],
  'rpc-client': [files('test_client.c'), rpc_fixture],
}
