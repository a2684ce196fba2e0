"""Failover and cold start with many jobs stored, and the return of ZooKeeper."""

import contextlib
import math
import random
import time
from concurrent.futures import ThreadPoolExecutor

from harness import DEADLINE, SHIPPED, Client, Cluster, ZooKeeper

from . import Bench, now_ms
from ._jobs import Swarm, queue_jobs
from .failover import crash, time_to_next_job

PAIRS_PER_OUTAGE = 11
OUTAGE_SECONDS = (12, 16)  # past the session timeout


def wait_caught_up(cluster: Cluster) -> str:
    """An RM is a standby as soon as it starts, but fit only once it has loaded the store."""
    cluster.wait_fit(*cluster.rms)
    return cluster.active()


def time_crash(cluster: Cluster, client: Client) -> float:
    active = wait_caught_up(cluster)
    time.sleep(0.1)
    elapsed = time_to_next_job(cluster, client, active, crash)
    cluster.start(active)
    wait_caught_up(cluster)
    return elapsed


def time_cold_start(cluster: Cluster, client: Client) -> float:
    wait_caught_up(cluster)
    cluster.kill(*cluster.rms)
    start = now_ms()
    cluster.start(*cluster.rms)
    stored = client.submit()
    assert stored.outcome == "ok", stored
    return stored.end * 1000 - start


def measure_stored_jobs(bench: Bench, label: str, zookeeper: ZooKeeper) -> None:
    """A finished job has three records and a queued one has one. As many finish as are kept."""
    with Cluster(zookeeper, nodes=0, settings=SHIPPED) as cluster:
        client = Client(cluster)

        def finish_jobs(total: int) -> None:
            swarm = Swarm(cluster)
            swarm.run_jobs(total - client.newest().job)
            swarm.stop()

        def crashes(count: int) -> float:
            times = [time_crash(cluster, client) for _ in range(bench.trials)]
            name = f"kill -9 to the next stored job, {count:,} jobs, {label}"
            return bench.report(name, times, "ms").median

        finish_jobs(100)
        few = crashes(100)
        many = bench.sized(100_000, minimum=1000)
        finish_jobs(many)
        bench.report("  against 100 jobs", crashes(many) / few, "x", at_most=2)
        times = [time_cold_start(cluster, client) for _ in range(bench.trials)]
        bench.report(f"cold start on {many:,} finished jobs, {label}", times, "ms", at_most=1000)
        queue_jobs(cluster, 9 * many)
        bench.report("  against 100 jobs", crashes(10 * many) / few, "x")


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
