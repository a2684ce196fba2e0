"""What the benchmarks of jobs share."""

import json
from pathlib import Path

import psutil

from harness import Cluster


def job_file(cluster: Cluster, count: int, **fields: object) -> Path:
    """A file of `count` small jobs."""
    path = cluster.dir / "jobs.jsonl"
    path.write_text((json.dumps({"command": ["/bin/true"], **fields}) + "\n") * count)
    return path


def resident_bytes(pid: int) -> int:
    return int(psutil.Process(pid).memory_info().rss)
