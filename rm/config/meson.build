config_dependencies = [rm_base, inih, libcrypto, zkha]
rm_config = declare_dependency(
  dependencies: config_dependencies,
  link_with: static_library('config',
    'address.c',
    'config.c',
    'ini_file.c',
    'key.c',
    'locate.c',
    'settings.c',
    'values.c',
    dependencies: config_dependencies))
