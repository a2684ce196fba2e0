foreach name : ['counter', 'poll']
  executable(name, name + '.c', dependencies: zkha)
  install_data(name + '.c', install_dir: get_option('datadir') / 'doc/minirm/examples')
endforeach
