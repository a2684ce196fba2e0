# Every program is linked here, so that they stand side by side in the build tree as they do once
# installed. `minirm cluster` finds the daemons that way.
executables = {}
foreach name, parts : programs
  executables += {name: executable(name, parts[0], dependencies: parts[1], install: true)}
endforeach
