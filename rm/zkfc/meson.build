# What `minirm ha --service` shares with the sidecar.
zkfc_group = declare_dependency(
  dependencies: [rm_config, proto['rm']],
  link_with: static_library('zkfc-group', 'group.c', dependencies: [rm_config, proto['rm']]))

zkfc_controller = files('controller.c')

programs += {'minirm-zkfc': [
  [zkfc_controller, files('founder.c', 'identity.c', 'main.c', 'outlook.c', 'sidecar.c')],
  [zkfc_group],
]}

install_data('../../deploy/zkfc/postgresql', '../../deploy/zkfc/redis',
             install_dir: get_option('datadir') / 'minirm' / 'zkfc')
