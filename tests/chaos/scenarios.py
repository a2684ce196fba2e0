"""The two runs: chaos for some minutes, and a number of failovers in a row.

A long run is played in rounds, each on a new cluster. The checker needs every job kept, so one
cluster would grow without end, and the run would be spent waiting for restarts.
"""

import contextlib
import math
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness import SHIPPED, Client, Cluster, Namespaces, WallClock, ZooKeeper, busy
from harness.tamper import system_call

from .history import History, Job, Span
from .load import Load
from .nemesis import Nemesis, kill, mount_disk, recorded

Round = Callable[[History, Path, int], None]  # fills the history; takes a directory and a seed

_ROUND_MINUTES = 10
_ROUND_FAILOVERS = 25
_CLONE_NEWNS = 0x20000
_SETTINGS: dict[str, object] = {**SHIPPED, "jobs.keep-finished": 10_000_000, "node.vcores": 8}


@contextlib.contextmanager
def _under_load(cluster: Cluster, history: History, out: Path, seed: int) -> Iterator[None]:
    """Fills `history`. On the way out the cluster must serve again, and finish every job."""
    try:
        with Load(cluster, history, seed).running():
            yield
            history.calls.append(Client(cluster).submit("last", cluster.ledger.task("last")))
        cluster.run("wait", "--all", status=None)
    finally:
        for log in [*cluster.dir.glob("*.log"), *cluster.zookeeper.dir.glob("*.log")]:
            shutil.copy(log, out)
    history.jobs = [Job(job["id"], job["name"], job["state"]) for job in cluster.json("list")]
    history.runs = cluster.ledger.runs()
    busy = [node for node in cluster.json("nodes") if node["vcores_used"]]
    assert not busy, f"every job has ended, but the books show {busy}"


def _note_if_leaderless(zookeeper: ZooKeeper, history: History) -> None:
    """Tells the outages that are ZooKeeper's from those that are minirm's."""
    if not zookeeper.find_leader():
        start = time.monotonic()
        zookeeper.leader()
        history.leaderless.append(Span(start, time.monotonic()))


def _own_mounts() -> None:
    """What is mounted from now on vanishes with this process and its children."""
    system_call("unshare", _CLONE_NEWNS)
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)


def _chaos_round(minutes: float, history: History, out: Path, seed: int) -> None:
    """Three RMs, three ZooKeeper servers and three agents, each on a host of its own."""
    network = Namespaces()
    with contextlib.ExitStack() as stack:
        # ZooKeeper's sample timing would make every outage of its own a matter of 10 s.
        zookeeper = stack.enter_context(ZooKeeper(3, network=network, settings={"syncLimit": 10}))
        cluster = Cluster(
            zookeeper, rms=3, nodes=3, network=network, settings=_SETTINGS, start=False
        )
        stack.enter_context(cluster)
        clocks = {name: WallClock(daemon) for name, daemon in cluster.daemons.items()}
        for node in cluster.nodes:
            mount_disk(cluster.dir / node)
            cluster.afterwards.callback(cluster.execute, "umount", "--lazy", cluster.dir / node)
        cluster.start(*cluster.rms, *cluster.nodes)
        cluster.wait_ready()
        nemesis = Nemesis(cluster, clocks, seed)
        stack.enter_context(busy(lambda: _note_if_leaderless(zookeeper, history), pause=0.1))
        with _under_load(cluster, history, out, seed):
            end = time.monotonic() + minutes * 60
            while time.monotonic() < end:
                nemesis.strike(history)
                zookeeper.wait_serving()
                cluster.wait_ready()


def _failover_round(
    zookeeper: ZooKeeper, count: int, history: History, out: Path, seed: int
) -> None:
    """Kills whichever of three RMs is active, and starts it again, `count` times."""
    with Cluster(zookeeper, rms=3, nodes=2, settings=_SETTINGS) as cluster:
        watcher = Client(cluster)
        with _under_load(cluster, history, out, seed):
            for _ in range(count):
                before = watcher.newest()
                with recorded(history, "kill the active", kill(cluster[before.rm])):
                    after = watcher.newest()
                history.calls += [before, after]
                assert after.epoch > before.epoch, f"no successor answered: {after}"
                cluster.wait_fit(before.rm)


@contextlib.contextmanager
def chaos(minutes: float) -> Iterator[list[Round]]:
    _own_mounts()
    rounds = math.ceil(minutes / _ROUND_MINUTES)
    yield [partial(_chaos_round, minutes / rounds)] * rounds


@contextlib.contextmanager
def failovers(count: int) -> Iterator[list[Round]]:
    with ZooKeeper() as zookeeper:
        yield [
            partial(_failover_round, zookeeper, min(left, _ROUND_FAILOVERS))
            for left in range(count, 0, -_ROUND_FAILOVERS)
        ]
