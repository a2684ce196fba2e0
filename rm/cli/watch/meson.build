cli_sources += files('changes.c', 'screen.c', 'watch.c')
