ha_sources = files()
ha_dependencies = [libuv, libcrypto, threads, zookeeper, proto['election']]
