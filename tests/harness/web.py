"""A cluster whose RMs serve HTTP, and a plain client for it."""

import json
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from typing import Any

from .cluster import Cluster, Settings
from .network import Address, Network
from .waiting import DEADLINE
from .zookeeper import ZooKeeper


@dataclass(frozen=True)
class Answer:
    status: int
    headers: HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    @property
    def json(self) -> Any:
        assert self.headers["Content-Type"] == "application/json", self
        return json.loads(self.body)


def send_request(
    address: Address, path: str, method: str = "GET", **options: Any
) -> HTTPConnection:
    """Returns without waiting for the answer; read_answer() does. Options: headers, body."""
    connection = HTTPConnection(*address, timeout=DEADLINE)
    connection.request(method, path, **options)
    return connection


def read_answer(connection: HTTPConnection) -> Answer:
    with closing(connection):
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


class WebCluster(Cluster):
    """`http` has each RM's HTTP address, which no fault of the network strikes."""

    def __init__(
        self,
        zookeeper: ZooKeeper,
        *,
        rms: int = 2,
        settings: Settings | None = None,
        network: Network | None = None,
        **options: Any,
    ) -> None:
        network = network or Network()
        self.http = {f"rm{number + 1}": network.reserve() for number in range(rms)}
        ports = {f"rm.{rm}.http": address for rm, address in self.http.items()}
        settings = {**ports, **(settings or {})}
        super().__init__(zookeeper, rms=rms, settings=settings, network=network, **options)

    def url(self, rm: str) -> str:
        return f"http://{self.http[rm]}"

    def get(self, rm: str, path: str, **options: Any) -> Answer:
        """Follows no redirect. Options are those of send_request()."""
        return read_answer(send_request(self.http[rm], path, **options))

    def metrics(self, rm: str) -> dict[str, float]:
        """By name and labels, as they are written: `minirm_jobs{state="running"}`."""
        lines = self.get(rm, "/metrics").text.splitlines()
        samples = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
        return {name: float(value) for name, value in samples}
