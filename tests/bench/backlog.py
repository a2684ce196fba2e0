"""Submitting, scheduling and memory with 1,000,000 queued jobs, against 1,000."""

import statistics

from harness import SHIPPED, Cluster

from . import Bench, timed
from ._jobs import job_file, queue_jobs, resident_bytes

FEW, MANY = 1000, 1_000_000
JOBS_A_ROUND = 1000
ROUNDS = 7
VCORES = 4


class Backlog:
    """Queued jobs that could all run, but for a job that fills the node ahead of them."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.size = 0
        self.blocker = self._submit_blocker()

    def _submit_blocker(self) -> int:
        return self.cluster.submit("sleep", "infinity", vcores=VCORES, priority=1)

    def grow(self, size: int) -> None:
        queue_jobs(self.cluster, size - self.size)
        self.size = size

    def round(self, count: int) -> tuple[float, float]:
        """Milliseconds to submit `count` urgent jobs, and then to run them."""
        cluster = self.cluster
        submit_ms = timed(cluster.run, "submit", "--file", job_file(cluster, count, priority=2))
        old, self.blocker = self.blocker, self._submit_blocker()
        urgent = range(self.blocker - count, self.blocker)
        return submit_ms, timed(cluster.run, "kill", old) + timed(cluster.run, "wait", *urgent)

    def measure(self, count: int) -> tuple[list[float], list[float]]:
        rounds = [self.round(count) for _ in range(1 + ROUNDS)][1:]
        assert self.cluster.json("queues")[0]["jobs"]["pending"] == self.size
        return [each[0] for each in rounds], [each[1] for each in rounds]


def run(bench: Bench) -> None:
    many, count = bench.sized(MANY, minimum=2 * FEW), bench.sized(JOBS_A_ROUND, minimum=20)
    with Cluster(bench.zookeeper(), settings={**SHIPPED, "node.vcores": VCORES}) as cluster:
        backlog = Backlog(cluster)
        backlog.grow(FEW)
        with_few = backlog.measure(count)
        active = cluster[cluster.active()].pid
        before = resident_bytes(active)
        backlog.grow(many)
        bytes_a_job = (resident_bytes(active) - before) / (many - FEW)
        with_many = backlog.measure(count)
        list_ms = timed(cluster.run, "list")

    for what, short, long in zip(("Submit", "Run"), with_few, with_many, strict=True):
        bench.report(f"{what} {count:,} jobs, {FEW:,} queued", short, "ms")
        bench.report(f"{what} {count:,} jobs, {many:,} queued", long, "ms")
        ratio = statistics.median(long) / statistics.median(short)
        bench.report(f"{what}: {many:,} queued against {FEW:,}", ratio, "times", at_most=2)
    bench.report("RM memory a queued job", bytes_a_job, "B", at_most=1024)
    bench.report(f"minirm list, {many:,} jobs", list_ms, "ms")
