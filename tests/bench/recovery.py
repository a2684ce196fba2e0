"""Failover and cold start with many jobs stored, and the return of ZooKeeper."""

import contextlib
import math
import random
import time
from concurrent.futures import ThreadPoolExecutor

from harness import DEADLINE, SHIPPED, Client, Cluster, ZooKeeper

from . import Bench, now_ms
from .failover import crash, time_to_next_job

PAIRS_PER_OUTAGE = 7
OUTAGE_SECONDS = (12, 25)  # past the session timeout


def fill(cluster: Cluster, count: int) -> None:
    cluster.submit_many([{"command": ["true"]}] * count, timeout=1200)


def time_crash(cluster: Cluster, client: Client) -> float:
    active = cluster.wait_ready()
    time.sleep(0.2)
    elapsed = time_to_next_job(cluster, client, active, crash)
    cluster.start(active)
    return elapsed


def time_cold_start(cluster: Cluster, client: Client) -> float:
    cluster.wait_ready()
    cluster.kill(*cluster.rms)
    start = now_ms()
    cluster.start(*cluster.rms)
    stored = client.submit()
    assert stored.outcome == "ok", stored
    return stored.end * 1000 - start


def measure_stored_jobs(bench: Bench, label: str, zookeeper: ZooKeeper) -> None:
    with Cluster(zookeeper, nodes=0, settings=SHIPPED) as cluster:
        client = Client(cluster)

        def crashes_with(count: int) -> float:
            fill(cluster, count - client.newest().job)
            times = [time_crash(cluster, client) for _ in range(bench.trials)]
            name = f"kill -9 to the next stored job, {count:,} jobs, {label}"
            return bench.report(name, times, "ms").median

        few = crashes_with(100)
        many = bench.sized(100_000, minimum=1000)
        bench.report("  against 100 jobs", crashes_with(many) / few, "x", at_most=2)
        times = [time_cold_start(cluster, client) for _ in range(bench.trials)]
        bench.report(f"cold start on {many:,} jobs, {label}", times, "ms", at_most=1000)
        bench.report("  against 100 jobs", crashes_with(10 * many) / few, "x")


def restart(zookeeper: ZooKeeper) -> float:
    """Returns the last moment at which no server was seen to serve."""
    start = down = now_ms()
    for name in zookeeper.names:
        zookeeper[name].start()
    while True:
        asked = now_ms()
        if any(zookeeper.mode(name, timeout=0.2) for name in zookeeper.names):
            break
        assert asked - start < DEADLINE * 1000, "ZooKeeper did not come back"
        down = asked
        time.sleep(0.01)
    zookeeper.wait_serving()
    return down


def time_outage(zookeeper: ZooKeeper, pairs: int) -> list[float]:
    """Several pairs share one outage, which saves time and can only slow them."""
    with contextlib.ExitStack() as stack:
        clusters = [
            stack.enter_context(Cluster(zookeeper, nodes=0, settings=SHIPPED)) for _ in range(pairs)
        ]
        clients = [Client(cluster) for cluster in clusters]
        zookeeper.kill()
        with ThreadPoolExecutor(pairs) as threads:
            calls = threads.map(Client.submit, clients)
            time.sleep(random.uniform(*OUTAGE_SECONDS))
            back = restart(zookeeper)
            stored = list(calls)
    assert all(call.outcome == "ok" for call in stored), stored
    return [call.end * 1000 - back for call in stored]


def run(bench: Bench) -> None:
    for label, zookeeper in bench.zookeepers():
        pairs = min(bench.trials, PAIRS_PER_OUTAGE)
        outages = range(math.ceil(bench.trials / pairs))
        times = [ms for _ in outages for ms in time_outage(zookeeper, pairs)]
        name = f"ZooKeeper back after a long outage to a stored job, {label}"
        bench.report(name, times, "ms", at_most=2000)
        measure_stored_jobs(bench, label, zookeeper)
