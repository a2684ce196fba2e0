statestore_sources = files(
  'batch.c', 'copy.c', 'follower.c', 'journal.c', 'layout.c', 'map.c', 'multi.c', 'problem.c',
  'round.c', 'writer.c',
  'admin/acl.c', 'admin/client.c', 'admin/describe.c', 'admin/format.c', 'admin/read.c',
  'admin/secret.c', 'admin/walk.c')

# libzkha is ha/ and statestore/ together. The project's programs link it statically, as `zkha`.
zkha_dependencies = [ha_dependencies, proto['journal']]
zkha_static = static_library('zkha', ha_sources, statestore_sources,
  include_directories: includes,
  dependencies: zkha_dependencies,
  gnu_symbol_visibility: 'hidden')
zkha = declare_dependency(
  include_directories: includes,
  dependencies: zkha_dependencies,
  link_with: zkha_static)

zkha_shared = shared_library('zkha',
  objects: zkha_static.extract_all_objects(recursive: false),
  dependencies: zkha_dependencies,
  version: meson.project_version(),
  soversion: '0',
  install: true)
install_headers(meson.project_source_root() / 'include' / 'zkha.h')
import('pkgconfig').generate(
  name: 'zkha',
  description: 'Leader election and a fenced, replicated map on ZooKeeper',
  libraries: ['-L${libdir}', '-lzkha'],
  requires: libuv)
