"""What the benchmarks of jobs share."""

import json
import select
from pathlib import Path

import psutil

from harness import BUILD, DEADLINE, Cluster

BULK_TIMEOUT_S = 900


def job_file(cluster: Cluster, count: int, **fields: object) -> Path:
    """A file of `count` small jobs."""
    path = cluster.dir / "jobs.jsonl"
    path.write_text((json.dumps({"command": ["/bin/true"], **fields}) + "\n") * count)
    return path


def queue_jobs(cluster: Cluster, count: int) -> None:
    cluster.run("submit", "--file", job_file(cluster, count), timeout=BULK_TIMEOUT_S)


class Swarm:
    """Simulated agents, on which each task succeeds at once. See swarm.c."""

    def __init__(self, cluster: Cluster, count: int = 16) -> None:
        self._cluster = cluster
        self.process = cluster.spawn(
            BUILD / "tests/bench/swarm", cluster.config, count, stderr=None
        )
        self.all_registered_at()

    def all_registered_at(self) -> float:
        """Waits until all are with one more active, and returns that moment as now_ms() has it."""
        assert self.process.stdout
        assert select.select([self.process.stdout], [], [], DEADLINE)[0], "some never registered"
        return float(self.process.stdout.readline().split()[1])

    def run_jobs(self, count: int) -> None:
        """Takes jobs through their whole life in the RM, with no time spent in fork()."""
        queue_jobs(self._cluster, count)
        self._cluster.run("wait", "--all", timeout=BULK_TIMEOUT_S)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


def resident_bytes(pid: int) -> int:
    return int(psutil.Process(pid).memory_info().rss)
