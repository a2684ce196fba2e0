"""Ten minutes with every core overloaded, in which the lead must not move."""

import contextlib
import os
import time

from harness import SHIPPED, Client, Cluster, ZooKeeper, busy

from . import Bench

HOGS_PER_CORE = 4
ENSEMBLES = (1, 3)


def run(bench: Bench) -> None:
    """The ensembles share the ten minutes, which only adds to the load."""
    seconds = bench.sized(600, minimum=5)
    with contextlib.ExitStack() as stack:
        zookeepers = [stack.enter_context(ZooKeeper(size, production=True)) for size in ENSEMBLES]
        clusters = [stack.enter_context(Cluster(each, settings=SHIPPED)) for each in zookeepers]
        clients = [Client(cluster) for cluster in clusters]
        epochs = [client.submit().epoch for client in clients]
        for _ in range(HOGS_PER_CORE * len(os.sched_getaffinity(0))):
            clusters[0].spawn("timeout", seconds, "sha256sum", "/dev/zero")
        histories = [stack.enter_context(busy(client.submit, pause=0.02)) for client in clients]
        time.sleep(seconds)
    for size, epoch, calls in zip(ENSEMBLES, epochs, histories, strict=True):
        assert all(call.outcome == "ok" for call in calls)
        name = f"failovers in {seconds} s with every core overloaded, {size} ZK"
        bench.report(name, calls[-1].epoch - epoch, at_most=0)
        bench.report("  a submit meanwhile", [call.ms for call in calls], "ms")
