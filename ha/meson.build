ha_sources = files(
  'access.c',
  'servers.c',
  'support.c',
  'uv/host.c',
  'uv/request.c',
  'uv/session.c',
)
ha_dependencies = [libuv, libcrypto, threads, zookeeper, proto['election']]
