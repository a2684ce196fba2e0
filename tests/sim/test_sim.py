"""The simulation's slice, and what the simulation itself must be trusted for."""

import re
import subprocess

from harness import BUILD, Op, Trap

SIM = BUILD / "tests/sim/sim"

# Enough runs for the simulation to insist that each thing on its list is reached.
SLICE = 4000


def simulate(sandbox, *args):
    done = sandbox.execute(SIM, *args, timeout=280, status=None)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr
    return done.stdout


def test_the_promises_hold_through_a_slice_of_seeds(sandbox):
    assert f"{SLICE} runs" in simulate(sandbox, "--seed", 1, "--runs", SLICE, "--jobs", 1)


def test_a_seed_replays_exactly_whatever_ran_before_it(sandbox):
    seeds = range(1, 41)
    in_a_row = simulate(sandbox, "--seed", seeds[0], "--runs", len(seeds), "--trace")
    alone = [simulate(sandbox, "--seed", seed, "--trace") for seed in seeds]
    assert in_a_row.splitlines() == "".join(alone).splitlines()
    assert len({re.sub(r"seed +\d+", "", trace) for trace in alone}) == len(seeds)


def test_the_model_answers_as_zookeeper_does(sandbox, zookeeper, relays):
    eves_way = relays.route("eve", "zk1", zookeeper.addresses["zk1"])
    cues = {
        "lose-reply": lambda: relays.trap("eve", Trap(lambda request: request.op == Op.MULTI)),
        "cut": lambda: relays.refuse("eve"),
        "heal": relays.heal,
    }
    cases = sandbox.spawn(
        BUILD / "tests/sim/zookeeper-cases", zookeeper.servers, eves_way, stdin=subprocess.PIPE
    )
    real = []
    for line in cases.stdout:
        real.append(line.rstrip())
        if line.startswith("cue: "):
            cues[line.split()[1]]()
            print(file=cases.stdin, flush=True)
    assert cases.wait() == 0
    assert simulate(sandbox, "--zookeeper-cases").splitlines() == real
