"""A sweep of short tasks beside `xargs -P`, and the same sweep while daemons are killed."""

import os
from collections import Counter

from harness import SHIPPED, Cluster, wait_until

from . import Bench, now_ms, timed

NODES = 2
VICTIMS = ["active", "node1", "active", "node2", "active", "node1", "active", "node2", "active"]


def make_cluster(bench: Bench) -> Cluster:
    """As `minirm cluster up` makes it: each node offers all of the machine's cores."""
    return Cluster(bench.zookeeper(), nodes=NODES, settings={**SHIPPED, "node.vcores": None})


def time_sweep(cluster: Cluster, tasks: int) -> float:
    return timed(lambda: cluster.run("wait", cluster.submit("/bin/true", tasks=tasks)))


def time_xargs(cluster: Cluster, tasks: int) -> float:
    cores = len(os.sched_getaffinity(0))
    return timed(cluster.execute, "xargs", "-P", cores, "-n", 1, "/bin/true", input="x\n" * tasks)


def compare(bench: Bench, tasks: int) -> None:
    with make_cluster(bench) as cluster:
        time_sweep(cluster, tasks)  # warms ZooKeeper's JVM
        pairs = [(time_sweep(cluster, tasks), time_xargs(cluster, tasks)) for _ in range(3)]
    name = f"{tasks:,} tasks of /bin/true"
    bench.report(name, [tasks / ours * 1000 for ours, _ in pairs], "tasks/s")
    bench.report("the same by xargs -P", [tasks / xargs * 1000 for _, xargs in pairs], "tasks/s")
    ratios = [xargs / ours for ours, xargs in pairs]
    bench.report("the sweep's share of the rate of xargs -P", ratios, at_least=1 / 3)


def wait_for_starts(cluster: Cluster, count: int) -> None:
    """Cheaper than ledger.wait_for(), which would take a core from the sweep."""
    wait_until(lambda: cluster.ledger.path.read_bytes().count(b"\n") >= count, f"{count} starts")


def kill_and_restart(cluster: Cluster, victim: str) -> None:
    name = cluster.active() if victim == "active" else victim
    cluster.kill(name)
    cluster.start(name)


def under_fire(bench: Bench, tasks: int) -> None:
    with make_cluster(bench) as cluster:
        start = now_ms()
        job = cluster.submit(*cluster.ledger.task("a"), tasks=tasks)
        for step, victim in enumerate(VICTIMS, 1):
            wait_for_starts(cluster, tasks * step // (len(VICTIMS) + 3))
            kill_and_restart(cluster, victim)
        late = cluster.status(job)["state"] != "RUNNING"
        cluster.run("wait", job)
        took = now_ms() - start
        starts = Counter(run.task for run in cluster.ledger.runs())
    if late:
        raise RuntimeError("the sweep ended before the last kill; use a larger --size")
    name = f"{tasks:,} shell tasks, the active killed five times and each agent twice"
    bench.report(name, tasks / took * 1000, "tasks/s")
    wrong = sum(starts[index] != 1 for index in range(tasks))
    bench.report("of those, tasks that did not run exactly once", wrong, at_most=0)


def run(bench: Bench) -> None:
    compare(bench, bench.sized(10_000, minimum=100))
    under_fire(bench, bench.sized(10_000, minimum=5000))
