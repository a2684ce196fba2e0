executable('driver', 'driver.c', '../../rm/cli/session.c',
           dependencies: [rm_base, rm_config, rm_rpc, proto['rm'], jansson])
executable('member', 'member.c', dependencies: zkha)
executable('flood', 'flood.c', dependencies: [rm_base, rm_config, rm_rpc, proto['rm']])
