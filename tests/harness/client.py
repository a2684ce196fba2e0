"""A client that stays connected, and knows which term answered each call and when."""

import contextlib
import json
import secrets
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from .cluster import Cluster
from .sandbox import BUILD

T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    client: str
    op: Literal["submit", "status", "kill", "newest"]
    start: float  # as time.monotonic() gives it
    end: float
    outcome: Literal["ok", "not-found", "unanswered", "failed"]
    epoch: int = 0
    rm: str = ""  # who answered, if known
    key: str = ""  # submit; it is also the job's name
    job: int = 0
    state: str = ""  # status, newest
    message: str = ""

    @property
    def ms(self) -> float:
        return (self.end - self.start) * 1000

    @property
    def answered(self) -> bool:
        return self.outcome in ("ok", "not-found")


class Client:
    """Runs tests/driver, one call at a time. With `only`, it knows of just that RM, and so goes on
    asking it after a successor serves. To the network, it is the member `name`.
    """

    def __init__(
        self, cluster: Cluster, name: str = "client", *, only: str = "", patience: str = "80s"
    ) -> None:
        self.name = name
        hidden = {f"rm.{rm}.address": None for rm in cluster.rms if only not in ("", rm)}
        config = cluster.configure(name, hidden, file=f"{name}-{only or 'all'}.conf")
        self._process = cluster.spawn(
            *cluster.network.launcher(name),
            *(BUILD / "tests/driver/driver", "--config", config, "--patience", patience),
            stdin=subprocess.PIPE,
            stderr=None,
        )

    def submit(self, key: str = "", command: Sequence[str] = ("true",)) -> Call:
        return self._call(op="submit", key=key or secrets.token_hex(8), command=command)

    def status(self, job: int) -> Call:
        return self._call(op="status", job=job)

    def kill(self, job: int) -> Call:
        return self._call(op="kill", job=job)

    def newest(self) -> Call:
        return self._call(op="newest")

    def _call(self, **request: Any) -> Call:
        assert self._process.stdin and self._process.stdout
        print(json.dumps(request), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        assert answer, f"the driver of {self.name} ended with status {self._process.wait()}"
        request.pop("command", None)
        return Call(client=self.name, **request | json.loads(answer))


@contextlib.contextmanager
def busy(make_call: Callable[[], T], pause: float = 0) -> Iterator[list[T]]:
    """Makes one call after another in a thread, and adds each to the list that it yields."""
    calls: list[T] = []
    stop = threading.Event()

    def work() -> None:
        while not stop.wait(pause):
            calls.append(make_call())

    with ThreadPoolExecutor(max_workers=1) as thread:
        worker = thread.submit(work)
        try:
            yield calls
        finally:
            stop.set()
        worker.result()
