subdir('unit')
subdir('bench')
subdir('driver')
subdir('store')
