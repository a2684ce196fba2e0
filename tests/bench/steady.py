"""Two million jobs passing through: the store, each RM's memory, and the wait for a commit."""

import statistics
from collections import defaultdict

from harness import SHIPPED, Client, Cluster, ZooKeeper, busy

from . import Bench
from ._jobs import Swarm, resident_bytes

KEPT = 10_000
JOBS_A_ROUND = 5000
AGENTS = 4
FLAT = 1.15  # the second half's peak over the first's


def stored_bytes(zookeeper: ZooKeeper) -> int:
    return int(zookeeper.stats()["zk_approximate_data_size"])


def measure(bench: Bench, label: str, zookeeper: ZooKeeper) -> None:
    rounds = bench.sized(2_000_000, minimum=20 * KEPT) // JOBS_A_ROUND
    others = stored_bytes(zookeeper)
    sizes = defaultdict(list)
    with Cluster(zookeeper, nodes=0, settings={**SHIPPED, "jobs.keep-finished": KEPT}) as cluster:
        swarm = Swarm(cluster, AGENTS)
        with busy(Client(cluster).newest, pause=0.005) as commits:
            for _ in range(rounds):
                swarm.run_jobs(JOBS_A_ROUND)
                sizes["ZooKeeper's data"].append(stored_bytes(zookeeper) - others)
                for rm in cluster.rms:
                    sizes[f"{rm}'s memory"].append(resident_bytes(cluster[rm].pid))
    case = f"{rounds * JOBS_A_ROUND:,} jobs passing, {label}"
    bench.report(case, rounds * JOBS_A_ROUND / (commits[-1].end - commits[0].start), "jobs/s")
    for name, series in sizes.items():
        first, second = max(series[: rounds // 2]), max(series[rounds // 2 :])
        bench.report(f"peak of {name}, {case}", max(series) / 2**20, "MiB")
        bench.report("  second half against first", second / first, "x", at_most=FLAT)
    waits = [call.ms for call in commits]
    bench.report(f"wait for a commit, {case}", waits, "ms", at_most=50, judge_worst=True)
    bench.report("  99.9th percentile", statistics.quantiles(waits, n=1000)[-1], "ms")
    fsyncs = [float(zookeeper.stats(name)["zk_max_fsynctime"]) for name in zookeeper.names]
    bench.report("  ZooKeeper's slowest fsync so far", max(fsyncs), "ms")


def run(bench: Bench) -> None:
    for label, zookeeper in bench.zookeepers():
        measure(bench, label, zookeeper)
