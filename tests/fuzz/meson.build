# `tests/run fuzz` builds these in build-asan. libFuzzer steers by the code that it instruments, so
# the parsers are compiled a second time, and take the place of their libraries' objects.
top = meson.project_source_root()
model_fixture = files('../unit/model/fixture.c')
fuzzers = {
  'backups': [backup_sources, model_fixture],
  'batches': files(top / 'statestore/batch.c', top / 'statestore/copy.c',
                   top / 'statestore/journal.c'),
  'config': files(top / 'rm/config/address.c', top / 'rm/config/config.c',
                  top / 'rm/config/ini_file.c', top / 'rm/config/values.c'),
  'frames': [],
  'jobs': files(top / 'rm/cli/jobs/draft.c', top / 'rm/cli/jobs/fields.c',
                top / 'rm/cli/jobs/ids.c', top / 'rm/cli/jobs/jobfile.c',
                top / 'rm/cli/jobs/line.c'),
  'units': [],
  'yarn': [yarn_sources, model_fixture],
}
fuzzed_by_several = files(
  top / 'rm/base/text.c', top / 'rm/base/units.c',
  top / 'rm/model/apply.c', top / 'rm/model/records.c', top / 'rm/model/spec.c',
  top / 'rm/rpc/call.c', top / 'rm/rpc/connection.c', top / 'rm/rpc/frame.c')
fuzz_helpers = files('fuzz.c', 'wire.c')
fuzz_dependencies = [rm_model, rm_rpc, proto['backup'], proto['yarn'], jansson, check]

if cc.get_id() == 'clang' and get_option('b_sanitize').contains('address')
  shared = static_library('fuzzed', fuzz_helpers, fuzzed_by_several,
    c_args: '-fsanitize=fuzzer-no-link', dependencies: fuzz_dependencies, build_by_default: false)
  targets = []
  foreach name, sources : fuzzers
    targets += executable(name, name + '.c', sources,
      c_args: '-fsanitize=fuzzer-no-link', link_args: '-fsanitize=fuzzer', link_with: shared,
      dependencies: fuzz_dependencies, build_by_default: false)
  endforeach
  alias_target('fuzzers', targets)
else
  # Never built: it tells clang-tidy how to read them.
  sources = fuzz_helpers
  foreach name, _ : fuzzers
    sources += files(name + '.c')
  endforeach
  static_library('fuzzers', sources, dependencies: fuzz_dependencies, build_by_default: false)
endif
