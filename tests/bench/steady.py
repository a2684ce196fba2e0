"""What must not change: the active under overload, and memory as jobs pass through."""

import os
import time
from collections import defaultdict

import psutil

from harness import SHIPPED, Client, Cluster, ZooKeeper, busy

from . import Bench

HOGS_PER_CORE = 4
KEPT = 10_000
ROUND = 1000
FLAT = 1.15  # the second half's peak over the first's


def measure_overload(bench: Bench, label: str, zookeeper: ZooKeeper) -> None:
    seconds = bench.sized(600, minimum=5)
    with Cluster(zookeeper, settings=SHIPPED) as cluster:
        client = Client(cluster)
        before = client.submit()
        for _ in range(HOGS_PER_CORE * len(os.sched_getaffinity(0))):
            cluster.spawn("timeout", seconds, "sha256sum", "/dev/zero")
        with busy(client.submit, pause=0.02) as calls:
            time.sleep(seconds)
        assert all(call.outcome == "ok" for call in calls)
        name = f"failovers in {seconds} s with every core overloaded, {label}"
        bench.report(name, client.submit().epoch - before.epoch, at_most=0)


def sizes(cluster: Cluster) -> dict[str, int]:
    stats = cluster.zookeeper.stats()
    memory = {f"{rm}'s memory": psutil.Process(cluster[rm].pid).memory_info() for rm in cluster.rms}
    return {
        "ZooKeeper's data": int(stats["zk_approximate_data_size"]),
        **{name: info.rss for name, info in memory.items()},
    }


def measure_turnover(bench: Bench, label: str, zookeeper: ZooKeeper) -> None:
    """Each job is submitted and then killed: to run them all would measure fork() for an hour."""
    rounds = bench.sized(2_000_000, minimum=20 * KEPT) // ROUND
    samples = defaultdict(list)
    with Cluster(zookeeper, nodes=0, settings={**SHIPPED, "jobs.keep-finished": KEPT}) as cluster:
        others = sizes(cluster)["ZooKeeper's data"]
        with busy(Client(cluster).newest, pause=0.002) as commits:
            for _ in range(rounds):
                cluster.run("kill", *cluster.submit_many([{"command": ["true"]}] * ROUND))
                for name, size in sizes(cluster).items():
                    samples[name].append(size)
    samples["ZooKeeper's data"] = [size - others for size in samples["ZooKeeper's data"]]
    case = f"{rounds * ROUND:,} jobs passing, {label}"
    for name, series in samples.items():
        first, second = max(series[: rounds // 2]), max(series[rounds // 2 :])
        bench.report(f"peak of {name}, {case}", max(series) / 2**20, "MiB")
        bench.report("  second half against first", second / first, "x", at_most=FLAT)
    waits = [call.ms for call in commits]
    bench.report(f"wait for a commit, {case}", waits, "ms", at_most=50, judge_worst=True)
    fsyncs = [float(zookeeper.stats(name)["zk_max_fsynctime"]) for name in zookeeper.names]
    bench.report("  ZooKeeper's slowest fsync so far", max(fsyncs), "ms")


def run(bench: Bench) -> None:
    for label, zookeeper in bench.zookeepers():
        measure_turnover(bench, label, zookeeper)
        measure_overload(bench, label, zookeeper)
