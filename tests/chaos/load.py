"""Clients that submit, resubmit, kill and read, all at once, and note every answer."""

import contextlib
import random
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from harness import Call, Client, Cluster

from .history import History

ROAMING = ["client1", "client2", "client3"]

_MEAN_PAUSE = 0.04
_RECENT = 12  # few, so that clients often ask about the same job


def pinned_to(rm: str) -> str:
    """A client that knows only of `rm`. Were it to answer once deposed, this one would hear it."""
    return f"{rm}-client"


class Load:
    def __init__(self, cluster: Cluster, history: History, seed: int) -> None:
        self._cluster = cluster
        self._calls = history.calls
        self._seed = seed
        self._submissions: deque[Call] = deque(maxlen=_RECENT)
        self._jobs = deque([1], maxlen=_RECENT)
        self._stop = threading.Event()
        self._clients = [Client(cluster, name, patience="5s") for name in ROAMING]
        self._clients += [Client(cluster, pinned_to(r), only=r, patience="1s") for r in cluster.rms]

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with ThreadPoolExecutor(len(self._clients)) as threads:
            workers = [threads.submit(self._work, client) for client in self._clients]
            try:
                yield
            finally:
                self._stop.set()
            for worker in workers:
                worker.result()

    def _work(self, client: Client) -> None:
        chance = random.Random(f"{self._seed}/{client.name}")
        while not self._stop.wait(chance.uniform(0, 2 * _MEAN_PAUSE)):
            call = self._act(client, chance)
            self._calls.append(call)
            if call.op == "submit":
                self._submissions.append(call)
                if call.job:
                    self._jobs.append(call.job)

    def _act(self, client: Client, chance: random.Random) -> Call:
        roll = chance.random()
        job = chance.choice(list(self._jobs))
        if roll < 0.25 or not self._submissions:
            return self._submit(client, f"{client.name}-{chance.getrandbits(48):012x}")
        if roll < 0.35:
            return self._submit(client, chance.choice(list(self._submissions)).key)
        if roll < 0.40:
            return client.kill(job)
        return client.status(job) if roll < 0.80 else client.newest()

    def _submit(self, client: Client, key: str) -> Call:
        """The command follows from the key, as a resubmission's must be the same."""
        work = {"0": "sleep 2", "1": "sleep 0.3", "2": "sleep 0.05"}.get(key[-1], "")
        return client.submit(key, self._cluster.ledger.task(key, then=work))
