executable('store-puppet', 'puppet.c', 'tamper.c', 'view.c', dependencies: [zkha, jansson])
