"""Jobs beside greedy clients, at the default timeouts; and the largest limits, passed tenfold."""

import json
import subprocess

from harness import SHIPPED, Cluster, ZooKeeper
from harness.flood import Flood, cap, costly_loads, fill, new_nodes, new_tokens

from . import Bench, now_ms, timed
from ._jobs import resident_bytes

MAX_QUEUED, MAX_SIZE = 2_000_000, 256 << 20
CAP_MEGABYTES, CAP_CPU_SECONDS = 2048, 120


def capped_cluster(zookeeper: ZooKeeper, **settings: object) -> Cluster:
    return Cluster(zookeeper, settings={**SHIPPED, **settings}, start=False)


def start_rms(cluster: Cluster) -> None:
    for rm in cluster.rms:
        cluster.start(rm)
        cap(cluster[rm].pid, CAP_MEGABYTES, CAP_CPU_SECONDS)
    cluster.wait_ready()


def beside_greed(bench: Bench) -> None:
    with capped_cluster(bench.zookeeper()) as cluster:
        start_rms(cluster)
        token = cluster.json("token", "create", "--user", "eve", "--role", "submit")["token"]
        cluster.start("node1")
        fill(cluster)
        epoch = cluster.epoch()
        for name, load in costly_loads().items():
            with Flood(cluster, load, token) as flood:
                flood.wait_for("^ok|limit of calls")
                times = [timed(cluster.run, "run", "true") for _ in range(bench.trials)]
            bench.report(f"minirm run, beside {name}", times, "ms")
        bench.report("Failovers that they caused", cluster.epoch() - epoch, at_most=0)


def overfill(bench: Bench, setting: str, limit: object, job: object, fit: int) -> None:
    """Offers ten times the jobs that fit."""
    with capped_cluster(bench.zookeeper(), **{f"jobs.{setting}": limit}) as cluster:
        start_rms(cluster)
        (cluster.dir / "job").write_text(json.dumps(job))
        repeat = f"{{ for (i = 0; i < {10 * fit}; i++) print }}"
        lines = cluster.spawn("awk", repeat, "job").stdout
        epoch, start = cluster.epoch(), now_ms()
        result = cluster.run(
            "submit",
            "--file",
            "-",
            stdin=lines,
            stdout=subprocess.DEVNULL,
            status=None,
            timeout=900,
        )
        assert f"jobs.{setting}" in result.stderr, result.stderr
        bench.report(f"Ten times jobs.{setting}: until the refusal", now_ms() - start, "ms")
        megabytes = resident_bytes(cluster[cluster.active()].pid) / 2**20
        bench.report(f"Ten times jobs.{setting}: RM memory", megabytes, "MiB")
        bench.report(f"Ten times jobs.{setting}: failovers", cluster.epoch() - epoch, at_most=0)


def too_many_tokens_and_nodes(bench: Bench) -> None:
    with capped_cluster(bench.zookeeper()) as cluster:
        start_rms(cluster)
        for what, load, answers in [
            ("tokens", new_tokens(), 10**5),
            ("nodes", new_nodes(cluster), 10**6),
        ]:
            start = now_ms()
            with Flood(cluster, load) as flood:
                flood.wait_for(f"(?s)limit.*^{answers} answers")
            bench.report(f"Asking for {answers:,} {what}", now_ms() - start, "ms")


def run(bench: Bench) -> None:
    beside_greed(bench)
    too_many_tokens_and_nodes(bench)
    count, size = bench.sized(MAX_QUEUED), bench.sized(MAX_SIZE >> 20)
    overfill(bench, "max-queued", count, {"command": ["true"]}, count)
    overfill(bench, "max-size", f"{size}M", {"command": ["true", "x" * 2**17]}, size * 8)
