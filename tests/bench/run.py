"""minirm run -- /bin/true, as a whole command, on an idle cluster."""

from harness import SHIPPED, Cluster

from . import Bench, timed

WARM_UP_RUNS = 300  # for ZooKeeper's JIT compiler


def run(bench: Bench) -> None:
    for label, zookeeper in bench.zookeepers():
        with Cluster(zookeeper, settings=SHIPPED) as cluster:
            warm_up = bench.sized(WARM_UP_RUNS)
            runs = range(warm_up + 5 * bench.trials)
            times = [timed(cluster.run, "run", "--", "/bin/true") for _ in runs]
        bench.report(f"minirm run -- /bin/true, {label}", times[warm_up:], "ms", at_most=15)
