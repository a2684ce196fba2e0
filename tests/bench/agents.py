"""5,000 simulated agents: an idle RM's cost, and how soon all are with a new active."""

import time

import psutil

from harness import BUILD, SHIPPED, Cluster, wait_until

from . import Bench, now_ms

IDLE_SECONDS = 60  # an agent's slowest periodic call comes round once


def cores_used(process: psutil.Process, seconds: float) -> float:
    before = sum(process.cpu_times()[:2])
    time.sleep(seconds)
    return float(sum(process.cpu_times()[:2]) - before) / seconds


def run(bench: Bench) -> None:
    count = bench.sized(5000, minimum=50)
    with Cluster(bench.zookeeper(), nodes=0, settings=SHIPPED) as cluster:
        swarm = cluster.spawn(BUILD / "tests/bench/swarm", cluster.config, count)

        def all_registered_at() -> float:
            assert swarm.stdout
            return float(swarm.stdout.readline().split()[1])

        def connections(rm: str) -> int:
            return int(psutil.Process(cluster[rm].pid).num_fds())

        all_registered_at()
        active = psutil.Process(cluster[cluster.active()].pid)
        idle = cores_used(active, bench.sized(IDLE_SECONDS, minimum=2))
        bench.report(f"{count:,} agents: idle RM", 100 * idle, "% of a core", at_most=10)
        bench.report(f"{count:,} agents: RM memory", active.memory_info().rss / 2**20, "MiB")

        times = []
        for _ in range(min(bench.trials, 7)):
            victim = cluster.active()
            start = now_ms()
            cluster.kill(victim)
            times.append(all_registered_at() - start)
            cluster.start(victim)
            wait_until(lambda: connections(victim) > count, "the agents to connect again")
            wait_until(lambda: cores_used(psutil.Process(swarm.pid), 0.5) < 0.1, "the handshakes")
        name = f"{count:,} agents: kill -9 to all with the new active"
        bench.report(name, times, "ms", at_most=1000, judge_worst=True)
