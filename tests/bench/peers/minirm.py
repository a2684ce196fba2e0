"""minirm, with the settings that it ships with."""

import contextlib
from collections.abc import Iterator, Sequence

from harness import SHIPPED, Client, Cluster, ZooKeeper

from .. import timed
from ..failover import longest_wait_in_handover
from ..recovery import wait_caught_up
from .system import System


class Minirm(System):
    def __init__(self, cluster: Cluster) -> None:
        self.box = self.cluster = cluster
        self._client = Client(cluster)

    def settle(self) -> str:
        self.cluster.wait_ready()
        return wait_caught_up(self.cluster)

    def submit(self, command: Sequence[str] | None = None, avoid: str = "") -> str:
        """The client is told nothing: it finds the new active by itself."""
        call = self._client.submit(command=command or ["true"])
        assert call.outcome == "ok", call
        return str(call.job)

    def knows(self, job: str) -> bool:
        return self._client.status(int(job)).outcome == "ok"

    def flood(self, count: int) -> float:
        jobs = self.cluster.dir / "flood.jsonl"
        jobs.write_text('{"command": ["true"]}\n' * count)
        return count / timed(self.cluster.run, "submit", "--file", jobs) * 1000

    def time_handover(self) -> float:
        return longest_wait_in_handover(self.cluster, self._client, self.settle())

    def time_whole_command(self) -> float:
        return timed(self.cluster.run, "run", "--", "/bin/true")


@contextlib.contextmanager
def minirm(zookeeper: ZooKeeper, nodes: int) -> Iterator[Minirm]:
    with Cluster(zookeeper, nodes=nodes, settings=SHIPPED) as cluster:
        yield Minirm(cluster)
