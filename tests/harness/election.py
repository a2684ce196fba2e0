"""The election's znodes, and what its requests look like on the wire."""

from .cluster import Cluster, Settings
from .zkwire import Op, Request

# Lets a test's own ZooKeeper client see and change the cluster's znodes.
OPEN_ACL: Settings = {"zookeeper.acl": "world:anyone:rwcda"}

LOCK = "ActiveStandbyElectorLock"
BREADCRUMB = "ActiveBreadCrumb"


def election_path(cluster: Cluster, name: str = "") -> str:
    return f"/yarn-leader-election/{cluster.id}/{name}".rstrip("/")


def is_winning_multi(request: Request) -> bool:
    """No other multi names the lock more than once."""
    return request.op == Op.MULTI and request.body.count(LOCK.encode()) > 1


def is_batch(request: Request) -> bool:
    return request.op == Op.MULTI and b"RM_ZK_FENCING_LOCK" in request.body
