"""Clients with no manners, and the costliest requests that the limits let through."""

import re
import resource
import tempfile
from collections.abc import Iterable
from typing import NamedTuple

from .cluster import Cluster
from .sandbox import BUILD
from .waiting import wait_until

FRESH = "#" * 16  # becomes a new number in each call
KILLED, WAITING = range(1, 10_001), range(10_001, 20_001)  # the jobs of fill()


def _varint(number: int) -> bytes:
    low, high = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + _varint(high) if high else bytes([low])


def field(number: int, value: int | str | bytes) -> bytes:
    """One field of a message in proto/. A message is its fields, added together."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def numbers(number: int, values: Iterable[int]) -> bytes:
    return field(number, b"".join(map(_varint, values)))


def submission(more: bytes = b"", key: str = FRESH) -> bytes:
    """One job of a SubmitRequest, which no node could fit. `more` is added to its JobSpec."""
    spec = field(1, "true") + field(3, 1) + field(4, 1000) + field(6, "default") + more
    return field(1, field(1, spec) + field(2, key))


class Load(NamedTuple):
    method: str
    request: bytes = b""
    connections: int = 1
    calls: int = 1  # in flight on each


def costly_loads() -> dict[str, Load]:
    """Each gets as much of the RM's time or memory as it can. They need fill()."""
    many_words, brief_hold = field(12, "A=") * 60_000, field(3, 300)
    return {
        "long lists": Load("list", connections=20, calls=100),
        "waits for all jobs": Load("wait", brief_hold, 10, 1000),
        "waits for 10,000 jobs": Load("wait", numbers(1, WAITING) + field(3, 30_000), 2, 1000),
        "one wordy job, sent again and again": Load(
            "submit", submission(many_words, key="k") + submission(key="k") * 999, calls=4
        ),
        "jobs of one task in a million": Load(
            "submit", submission(field(3, 10**6) + field(15, b"\1")) * 1000
        ),
        "jobs that each wait for 1,000": Load(
            "submit", submission(numbers(8, WAITING[:1000])) * 10
        ),
        "wordy jobs": Load("submit", submission(many_words) * 3, calls=4),
    }


def new_tokens() -> Load:
    token = field(1, "ann") + field(3, 3_600_000)
    return Load("create_token", field(1, FRESH) + field(2, token), calls=500)


def new_nodes(cluster: Cluster) -> Load:
    (store_id,) = re.findall(r"store id (\w+)", cluster.run("ha", "dump").stdout)
    fixed64_field_3 = b"\x19" + int(store_id, 16).to_bytes(8, "little")
    return Load("register", field(1, FRESH) + fixed64_field_3 + field(4, 1), calls=500)


def fill(cluster: Cluster) -> None:
    """Gives a new cluster the jobs KILLED and WAITING."""
    cluster.submit_many([{"command": ["true"], "vcores": 1000}] * WAITING[-1])
    cluster.run("kill", *KILLED)


def cap(pid: int, megabytes: int, cpu_seconds: int) -> None:
    """Past either, the process dies."""
    resource.prlimit(pid, resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))
    resource.prlimit(pid, resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))


class Flood:
    """Runs tests/driver/flood against the cluster's active, with the key or else a token."""

    def __init__(self, cluster: Cluster, load: Load, token: str = "") -> None:
        self._cluster = cluster
        self._log = cluster.dir / f"flood-{load.method}.log"
        arguments = (cluster.active(), load.method, load.connections, load.calls)
        with tempfile.TemporaryFile() as request, self._log.open("w") as log:
            request.write(load.request)
            request.seek(0)
            self.process = cluster.spawn(
                *(BUILD / "tests/driver/flood", *arguments),
                env={"MINIRM_TOKEN": token} if token else {},
                stdin=request,
                stdout=log,
                stderr=log,
            )

    def __enter__(self) -> "Flood":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def wait_for(self, pattern: str) -> None:
        def seen() -> object:
            self._cluster.assert_sound()
            assert self.process.poll() is None, self._log.read_text()
            return re.search(pattern, self._log.read_text(), re.MULTILINE)

        wait_until(seen, f"the outcome /{pattern}/")
