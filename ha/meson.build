ha_sources = files(
  'access.c',
  'connection.c',
  'elector/campaign.c',
  'elector/elector.c',
  'elector/seat.c',
  'elector/suspicion.c',
  'elector/term.c',
  'member.c',
  'report.c',
  'roster.c',
  'servers.c',
  'support.c',
  'uv/host.c',
  'uv/request.c',
  'uv/session.c',
  'znodes.c',
)
ha_dependencies = [libuv, libcrypto, threads, zookeeper, proto['election']]
