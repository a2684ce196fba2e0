datadir = get_option('datadir')
bindir = get_option('prefix') / get_option('bindir')

manual = [find_program('python3'), files('manual.py')]
foreach name, program : executables
  section = name == 'minirm' ? '1' : '8'
  custom_target(output: f'@name@.@section@', capture: true,
    command: [manual, 'page', program, files(f'man/@name@.md')],
    install: true, install_dir: get_option('mandir') / f'man@section@')
  custom_target(output: name, capture: true,
    command: [manual, 'completion', program],
    install: true, install_dir: datadir / 'bash-completion/completions')
endforeach
custom_target(output: 'minirm.conf.5', capture: true,
  command: [manual, 'settings', files('../docs/configuration.md'), meson.project_version()],
  install: true, install_dir: get_option('mandir') / 'man5')

foreach unit : ['minirmd@.service', 'minirm-node.service', 'minirm-zkfc@.service']
  configure_file(input: 'systemd' / unit + '.in', output: unit, configuration: {'bindir': bindir},
    install_dir: get_option('unitdir'))
endforeach
install_data('systemd/sysusers.conf', rename: 'minirm.conf', install_dir: 'lib/sysusers.d')

# Not in /etc: a file there would make every command ask whether it or the local cluster is meant.
install_data('minirm.conf', 'alerts.yml', install_dir: datadir / 'doc/minirm/examples')
