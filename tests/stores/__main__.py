"""Writes this release's directory: `tests/run stores`."""

import json
from pathlib import Path
from typing import Any

from harness import Cluster, ZooKeeper

from . import HOME, ask_rm, save_znodes, settings

KEPT = 5  # as many as finish_jobs() makes


def outgrow_journal(cluster: Cluster) -> None:
    """So that the store has deletions, renewed records, and a first batch other than 1."""
    filler = {"command": ["true", *["x" * 100_000] * 2], "vcores": 99, "scratch": True}
    for _ in range(15):
        cluster.run("kill", *cluster.submit_many([filler] * KEPT))


def finish_jobs(cluster: Cluster) -> None:
    every_option: dict[str, object] = {
        "name": "every option",
        "key": "nightly",
        "tasks": 2,
        "vcores": 2,
        "memory": "64M",
        "queue": "batch",
        "priority": -3,
        "retries": 1,
        "timeout": "1h",
        "env": "GREETING=grüß",
        "chdir": "/",
        "output": "/dev/null",
        "stop_if_cut_off": True,
    }
    cluster.run("wait", cluster.submit("true", **every_option))
    script = "echo out; echo err >&2; exit $MINIRM_TASK_INDEX"
    retried = cluster.submit("sh", "-c", script, name="retried", tasks=2, retries=1, scratch=True)
    cluster.run("wait", retried, status=1)
    cluster.run("wait", cluster.run("rerun", retried).stdout.strip(), status=1)
    cluster.run("wait", cluster.submit("/no/such/program", scratch=True), status=1)
    killed = cluster.submit("sleep", "infinity", name="killed", scratch=True)
    cluster.run("kill", killed)
    cluster.run("wait", killed, status=1)


def leave_jobs_unfinished(cluster: Cluster, token: str) -> None:
    script = '[ "$MINIRM_ATTEMPT" = 2 ] || sleep infinity'
    running = cluster.submit("sh", "-c", script, name="running", retries=1, scratch=True)
    cluster.submit("true", name="waiting", after=running, scratch=True)
    cluster.run("drain", "node1")
    cluster.run("submit", "--name", "by token", "--scratch", "true", env={"MINIRM_TOKEN": token})


def write_store(cluster: Cluster) -> dict[str, Any]:
    cluster.start(*cluster.rms)
    token = cluster.json("token", "create", "--user", "ann", "--role", "submit", "--ttl", "3650d")
    cluster.start("node1")
    cluster.wait_ready()
    outgrow_journal(cluster)
    cluster.run("ha", "failover")
    finish_jobs(cluster)
    leave_jobs_unfinished(cluster, token["token"])
    answers = ask_rm(cluster)
    cluster.kill(*cluster.standbys(), cluster.active())
    return {
        "key": (cluster.dir / "cluster.key").read_text(),
        "token": token["token"],
        "answers": answers,
        "records": cluster.json("ha", "dump")["records"],
    }


def find_release(zookeeper: ZooKeeper) -> Path:
    return HOME / zookeeper.execute("minirm", "--version").stdout.split()[-1]


def main() -> None:
    with ZooKeeper() as zookeeper:
        release = find_release(zookeeper)
        release.mkdir(exist_ok=True)
        chosen: dict[str, object] = {**settings(release), "jobs.keep-finished": KEPT}
        with Cluster(zookeeper, settings=chosen, start=False) as cluster:
            facts = write_store(cluster)
            cluster.run("ha", "backup", release / "backup")
            save_znodes(cluster, release)
    (release / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
    print(f"wrote {release}")


main()
