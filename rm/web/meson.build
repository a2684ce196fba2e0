# Parts of minirmd.
web_sources = files(
  'apps.c',
  'hosts.c',
  'http.c',
  'measures.c',
  'metrics.c',
  'page.c',
  'probes.c',
  'rest.c',
  'routes.c',
  'view.c',
  'web.c',
)

# Each file of the page becomes a list of numbers, which page.c includes as it stands.
foreach name : ['index.html', 'page.css', 'page.js', 'icon.svg']
  web_sources += custom_target(input: 'assets' / name, output: name + '.h', capture: true,
    command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed -E "s/[0-9]+/&,/g"', '@INPUT@'])
endforeach

web_dependencies = [jansson, dependency('libmicrohttpd')]
