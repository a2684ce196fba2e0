"""The checks can fail: each fault is planted alone in a scratch copy, and the simulation must name
the promise that it breaks."""

import contextlib
import re
import shutil
import subprocess
from typing import NamedTuple

import pytest

from harness import ROOT

# The seeds of the simulation's slice, all of which the product passes.
RUNS = 4000


class Edit(NamedTuple):
    path: str
    old: str
    new: str


def redefine_server_tell(path, body):
    include = '#include "rm/rpc/methods.h"\n'
    macro = f'#include "rm/server/server.h"\n#define server_tell(server, call, reply) ({body})\n'
    return Edit(path, include, include + macro)


NO_EPOCH_CHECK = Edit("statestore/multi.c", "term->epoch_version", "term ? ZK_ANY_VERSION : 0")
NO_ACL_FENCE = Edit("statestore/writer.c", "(writer->ha)->claimed", "(writer->ha)->shared")

# The name, what the simulation must say, and the edits.
FAULTS = {
    "both fences off": ("promise 2", NO_EPOCH_CHECK, NO_ACL_FENCE),
    "the epoch check off": ("promise 2", NO_EPOCH_CHECK),
    "a reply before its commit": (
        "promise 1: .* acknowledges key",
        redefine_server_tell("rm/server/submit.c", "rpc_reply(call, reply)"),
    ),
    # With changes queued it still waits, so only a deposed RM gives this away.
    "a read without its commit": (
        "promise 2: .* answers (status|list)",
        redefine_server_tell(
            "rm/server/query.c",
            "zkha_map_stats(server->map).queued_bytes ? server_tell(server, call, reply)"
            " : rpc_reply(call, reply)",
        ),
    ),
    "an agent that forgets a started task": (
        "promise 3: .* runs twice",
        Edit("rm/node/tasks.c", "record.state == RECORD_FREE", "record.state != RECORD_ENDED"),
    ),
    "a standby transition that runs once": (
        "promise 5",
        Edit("ha/member.c", "struct zkha {", "struct zkha { int rejoins;"),
        Edit("ha/member.c", "ha_connection_renew(", "if (!ha->rejoins++) ha_connection_renew("),
    ),
    "a launch before its commit": (
        "promise 1: .* launches",
        Edit("rm/server/agents.c", "orders->n_launches > 0 ||", ""),
    ),
    "an active that has not read the journal to its end": (
        "promise 1",
        Edit("statestore/map.c", "|| !map->caught_up", ""),
    ),
    "a compaction that renews nothing": (
        "promise 1: compaction",
        Edit("statestore/journal.c", "draft->renewed++;", ""),
    ),
    "a resend that forgets its job may have been dropped": (
        "promise 3: key",
        Edit("rm/model/jobs.c", "submission->resent_above_id &&", "false &&"),
    ),
    "a first sending taken as new after its own resend": (
        "promise 3: key",
        Edit("rm/server/submit.c", "&& !overtaken", ""),
    ),
    "a new active that stops the tasks it finds": (
        "promise 4: .* is stopped",
        Edit("rm/model/nodes.c", "!task || task->job->ended", "true"),
    ),
}


def run(*argv):
    return subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def must(*argv):
    done = run(*argv)
    assert done.returncode == 0, done.stdout[-4000:]


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    """The sources, with a build directory in which each test rebuilds only what it changed."""
    copy = tmp_path_factory.mktemp("planted") / "minirm"
    changing = shutil.ignore_patterns("build", "build-*", ".*", "__pycache__")
    shutil.copytree(ROOT, copy, ignore=changing)
    options = ["--buildtype=plain", "-Doptimization=0", "-Dwerror=false", "-Dtests=enabled"]
    must("meson", "setup", *options, copy / "build", copy)
    yield copy
    shutil.rmtree(copy)


@contextlib.contextmanager
def planted(copy, edit):
    file = copy / edit.path
    sound = file.read_text()
    assert sound.count(edit.old) == 1, f"{edit.path} has changed; plant this fault anew: {edit}"
    file.write_text(sound.replace(edit.old, edit.new))
    try:
        yield
    finally:
        file.write_text(sound)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_simulation_catches(copy, fault):
    verdict, *edits = FAULTS[fault]
    with contextlib.ExitStack() as stack:
        for edit in edits:
            stack.enter_context(planted(copy, edit))
        must("ninja", "-C", copy / "build", "tests/sim/sim")
    done = run(copy / "build/tests/sim/sim", "--seed=1", f"--runs={RUNS}", "--jobs=1")
    print(f"{fault}: {done.stdout.splitlines()[0]}")
    assert done.returncode == 1 and re.match(f"VIOLATION .*: {verdict}", done.stdout), done.stdout
