protoc = find_program('protoc-c')

# Each group becomes one static library, `proto[GROUP]`, so a program carries only its own messages.
proto_groups = {
  'election': ['election'],
  'journal': ['journal'],
  'ipc': ['ipc'],
  'yarn': ['yarn'],
  'backup': ['backup'],
  'rm': ['records', 'client', 'node', 'admin', 'zkfc'],
}

proto = {}
foreach group, names : proto_groups
  inputs = []
  foreach name : names
    inputs += files(name + '.proto')
  endforeach
  sources = []
  headers = []
  foreach name : names
    generated = custom_target(name + '.pb-c',
      input: name + '.proto',
      output: [name + '.pb-c.c', name + '.pb-c.h'],
      depend_files: inputs,
      command: [protoc, '--proto_path', meson.project_source_root(),
                '--c_out', meson.project_build_root(),
                meson.current_source_dir() / name + '.proto'])
    sources += generated
    headers += generated[1]
  endforeach
  proto += {group: declare_dependency(
    sources: headers,
    include_directories: includes,
    dependencies: protobuf_c,
    link_with: static_library('proto-' + group, sources, include_directories: includes,
                              dependencies: protobuf_c, gnu_symbol_visibility: 'hidden'))}
endforeach
