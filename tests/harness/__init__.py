"""Real ZooKeepers and real minirm processes, for the black-box tests and the benchmarks.

    def test_a_job_outlives_the_active(cluster):
        job = cluster.submit(*cluster.ledger.task("a", gate="go"))
        cluster.ledger.wait_for("a")
        cluster.kill(cluster.active())
        cluster.ledger.open("go")
        cluster.run("wait", job)
        cluster.ledger.assert_ran_once(["a"])

    def test_a_cut_off_active_is_replaced(make_cluster):
        cluster = make_cluster(network=Relays(), settings=QUICK_FAILOVER)
        old = cluster.active()
        cluster.network.drop(old)
        cluster.active(other_than=old)

The programs come from $MINIRM_BUILD/bin, by default build/bin.
"""

from .client import Call, Client, busy
from .cluster import CALM, QUICK_FAILOVER, SHIPPED, Cluster
from .ledger import Ledger
from .namespaces import Namespaces
from .network import Address, Network
from .packages import install_packages, unpack_packages
from .relay import Relays
from .sandbox import BIN, BUILD, ROOT, Daemon, Sandbox, is_sanitized
from .tamper import WallClock, stuck_loop
from .waiting import DEADLINE, holds_for, wait_until
from .zkwire import Op, Request, Trap
from .zookeeper import ZooKeeper

__all__ = [
    "BIN",
    "BUILD",
    "CALM",
    "DEADLINE",
    "QUICK_FAILOVER",
    "ROOT",
    "SHIPPED",
    "Address",
    "Call",
    "Client",
    "Cluster",
    "Daemon",
    "Ledger",
    "Namespaces",
    "Network",
    "Op",
    "Relays",
    "Request",
    "Sandbox",
    "Trap",
    "WallClock",
    "ZooKeeper",
    "busy",
    "holds_for",
    "install_packages",
    "is_sanitized",
    "stuck_loop",
    "unpack_packages",
    "wait_until",
]
