"""Stores that releases wrote, which every later release must open. See docs/store-format.md.

Each directory here is named for its release, and never changes once that is out:

    znodes.json.xz  the cluster's persistent znodes, parents first, with versions and ACLs
    backup          the same store, from `minirm ha backup`
    facts.json      the cluster's throwaway key, a token, and what the release said of the store
"""

import base64
import json
import lzma
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kazoo.client import KazooClient
from kazoo.security import ACL, Id

from harness import Cluster

HOME = Path(__file__).parent
RELEASES = sorted(path.parent for path in HOME.glob("*/facts.json"))
PARENTS = ("/rmstore", "/yarn-leader-election")


def settings(release: Path) -> dict[str, object]:
    return {
        "cluster.id": f"release-{release.name}",
        "zookeeper.acl": "world:anyone:ra",  # without "a", ZooKeeper hides the digests in an ACL
        "queue.default.weight": 1,
        "queue.batch.weight": 2,
    }


def _walk(client: KazooClient, path: str) -> Iterator[dict[str, Any]]:
    data, stat = client.get(path)
    if stat.ephemeralOwner:
        return
    yield {
        "path": path,
        "data": base64.b64encode(data or b"").decode(),
        "version": stat.version,
        "acl": [[grant.perms, *grant.id] for grant in client.get_acls(path)[0]],
    }
    for child in sorted(client.get_children(path)):
        yield from _walk(client, f"{path}/{child}")


def save_znodes(cluster: Cluster, release: Path) -> None:
    with cluster.zookeeper.client() as client:
        znodes = [znode for parent in PARENTS for znode in _walk(client, f"{parent}/{cluster.id}")]
    (release / "znodes.json.xz").write_bytes(lzma.compress(json.dumps(znodes).encode()))


def load_znodes(cluster: Cluster, release: Path) -> None:
    znodes = json.loads(lzma.decompress((release / "znodes.json.xz").read_bytes()))
    with cluster.zookeeper.client() as client:
        for znode in znodes:
            data = base64.b64decode(znode["data"])
            client.create(znode["path"], data, makepath=True)
            for _ in range(znode["version"]):  # the epoch is a version
                client.set(znode["path"], data)
        for znode in znodes:
            client.set_acls(znode["path"], [ACL(perms, Id(*who)) for perms, *who in znode["acl"]])


def _pick(row: dict[str, Any], *fields: str) -> dict[str, Any]:
    return {field: row[field] for field in fields}


def _job(status: dict[str, Any]) -> dict[str, Any]:
    fields = ("index", "state", "node", "attempt", "exit_code")
    tasks = [_pick(task, *fields) for task in status["tasks"]]
    return {**_pick(status, "id", "name", "state"), "tasks": tasks}


def ask_rm(cluster: Cluster) -> dict[str, Any]:
    """What the active makes of its store, in terms that no release may change."""
    return {
        "jobs": [_job(cluster.status(job["id"])) for job in cluster.json("list")],
        "nodes": [_pick(node, "name", "vcores", "vcores_used") for node in cluster.json("nodes")],
        "tokens": [_pick(token, "id", "user", "role") for token in cluster.json("token", "list")],
        "history": [
            _pick(row, "epoch", "from", "to", "cause") for row in cluster.json("ha", "history")
        ],
    }
