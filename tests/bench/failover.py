"""From each kind of fault in the active to the next stored job."""

import itertools
import random
import signal
import time
from collections.abc import Callable, Iterator

from harness import SHIPPED, Client, Cluster, Relays, ZooKeeper, busy, wait_until

from . import Bench, now_ms

Fault = Callable[[Cluster, str], None]


def pairs(
    zookeeper: ZooKeeper, trials: int, relayed: bool = False
) -> Iterator[tuple[Cluster, Client, str]]:
    """A new pair for each trial, so that none inherits a backoff; a client; and the active."""
    for _ in range(trials):
        network = Relays() if relayed else None
        with Cluster(zookeeper, nodes=0, settings=SHIPPED, network=network) as cluster:
            client = Client(cluster)
            active = [client.submit() for _ in range(20)][-1].rm
            time.sleep(random.uniform(0.1, 0.2))  # faults fall anywhere between two pings
            yield cluster, client, active


def crash(cluster: Cluster, active: str) -> None:
    """Does not wait for the process to die: that is part of what is timed."""
    cluster[active].signal(signal.SIGKILL)


def time_to_next_job(cluster: Cluster, client: Client, active: str, fault: Fault) -> float:
    start = now_ms()
    fault(cluster, active)
    stored = client.submit()
    # Once in a while the doomed RM still has time to answer.
    while stored.rm == active and now_ms() - start < 1000:
        stored = client.submit()
    assert stored.outcome == "ok" and stored.rm != active, stored
    if fault is crash:
        cluster[active].wait()
    return stored.end * 1000 - start


def time_to_fresh_submit(cluster: Cluster, active: str) -> float:
    start = now_ms()
    crash(cluster, active)
    cluster.submit("true")
    elapsed = now_ms() - start
    cluster[active].wait()
    return elapsed


def longest_wait_in_handover(cluster: Cluster, client: Client, active: str) -> float:
    with busy(client.submit) as calls:
        cluster.run("ha", "failover")
        wait_until(lambda: calls and calls[-1].rm != active, "the successor to answer")
    assert all(call.outcome == "ok" for call in calls)
    return max(later.end - earlier.end for earlier, later in itertools.pairwise(calls)) * 1000


def failovers_without_peer_link(cluster: Cluster, client: Client) -> int:
    before = client.submit()
    cluster.network.drop("rm1", "rm2")
    with busy(client.submit, pause=0.01):
        time.sleep(2)
    return client.submit().epoch - before.epoch


FAULTS: list[tuple[str, Fault, bool, float | None]] = [
    ("kill -9", crash, False, None),
    ("freeze", Cluster.freeze, False, 500),
    ("cut off from everything", lambda cluster, rm: cluster.network.drop(rm), True, 500),
    ("cut off from ZooKeeper", lambda cluster, rm: cluster.network.drop(rm, "zk"), True, 1000),
]


def run(bench: Bench) -> None:
    for label, zookeeper in bench.zookeepers():
        times = [time_to_fresh_submit(c, rm) for c, _, rm in pairs(zookeeper, bench.trials)]
        bench.report(f"kill -9 to the end of a new minirm submit, {label}", times, "ms", at_most=50)
        for name, fault, relayed, target in FAULTS:
            trials = pairs(zookeeper, bench.trials, relayed)
            times = [time_to_next_job(*trial, fault) for trial in trials]
            bench.report(f"{name} to the next stored job, {label}", times, "ms", at_most=target)
        times = [longest_wait_in_handover(*trial) for trial in pairs(zookeeper, bench.trials)]
        bench.report(f"handover: a busy client's longest wait, {label}", times, "ms", at_most=20)
        trials = pairs(zookeeper, bench.trials, relayed=True)
        counts = [failovers_without_peer_link(cluster, client) for cluster, client, _ in trials]
        name = f"failovers with only the RMs' link cut, {label}"
        bench.report(name, counts, at_most=0, judge_worst=True)
