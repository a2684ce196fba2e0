subdir('unit')
subdir('bench')
subdir('driver')
