# What `minirm ha --service` shares with the sidecar.
zkfc_group = declare_dependency(
  dependencies: [rm_config, proto['rm']],
  link_with: static_library('zkfc-group', 'group.c', dependencies: [rm_config, proto['rm']]))

programs += {'minirm-zkfc': [
  files('controller.c', 'founder.c', 'identity.c', 'main.c', 'outlook.c', 'probes.c', 'sidecar.c',
        '../web/http.c'),
  [zkfc_group, rm_rpc, web_dependencies],
]}

install_data('../../deploy/zkfc/postgresql', '../../deploy/zkfc/redis',
             install_dir: get_option('datadir') / 'minirm' / 'zkfc')
