"""5,000 simulated agents: an idle RM's cost, and how soon all are with a new active."""

import time

import psutil

from harness import SHIPPED, Cluster, wait_until

from . import Bench, now_ms
from ._jobs import Swarm, resident_bytes

IDLE_SECONDS = 30  # three rounds of polls
CRASHES = 5


def cores_used(pid: int, seconds: float) -> float:
    process = psutil.Process(pid)
    before = sum(process.cpu_times()[:2])
    time.sleep(seconds)
    return float(sum(process.cpu_times()[:2]) - before) / seconds


def wait_connected(cluster: Cluster, swarm: Swarm, count: int) -> None:
    """Agents keep a connection to the standby too."""
    rms = [psutil.Process(cluster[rm].pid) for rm in cluster.rms]
    wait_until(lambda: all(rm.num_fds() > count for rm in rms), "the agents to connect")
    wait_until(lambda: cores_used(swarm.process.pid, 0.3) < 0.05, "their handshakes to end")


def time_crash(cluster: Cluster, swarm: Swarm, count: int) -> float:
    victim = cluster.active()
    start = now_ms()
    cluster.kill(victim)
    elapsed = swarm.all_registered_at() - start
    assert elapsed > 0, "the lead moved before the crash"
    cluster.start(victim)
    wait_connected(cluster, swarm, count)
    return elapsed


def run(bench: Bench) -> None:
    count = bench.sized(5000, minimum=50)
    with Cluster(bench.zookeeper(), nodes=0, settings=SHIPPED) as cluster:
        swarm = Swarm(cluster, count)
        wait_connected(cluster, swarm, count)
        active = cluster[cluster.active()].pid
        idle = cores_used(active, bench.sized(IDLE_SECONDS, minimum=2))
        bench.report(f"{count:,} agents: idle RM", 100 * idle, "% of a core", at_most=10)
        bench.report(f"{count:,} agents: RM memory", resident_bytes(active) / 2**20, "MiB")
        times = [time_crash(cluster, swarm, count) for _ in range(min(bench.trials, CRASHES))]
        swarm.stop()
    name = f"{count:,} agents: kill -9 to all with the new active"
    bench.report(name, times, "ms", at_most=1000, judge_worst=True)
