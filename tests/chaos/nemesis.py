"""The faults. Each is a context: in force inside it, and mended on the way out."""

import contextlib
import os
import random
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from harness import Cluster, Daemon, Namespaces, WallClock, stuck_loop

from .history import Fault, History
from .load import ROAMING, pinned_to

Struck = Iterator[list[str]]  # yields once: the members that the fault strikes

_DISK_SIZE = "size=25%"


def mount_disk(directory: Path) -> None:
    """Gives `directory` a file system of its own, so that it can be filled."""
    directory.mkdir()
    options = f"{_DISK_SIZE},mode=755"
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "disk", directory], check=True)


def _resize_disk(directory: Path, size: str) -> None:
    subprocess.run(["mount", "-o", f"remount,{size}", directory], check=True)


@contextlib.contextmanager
def recorded(history: History, kind: str, fault: Struck) -> Iterator[None]:
    start = time.monotonic()
    members = next(fault)
    try:
        yield
    finally:
        next(fault, None)
        history.faults.append(Fault(kind, members, start, time.monotonic()))


def kill(*daemons: Daemon) -> Struck:
    for daemon in daemons:
        daemon.kill()
    yield [daemon.name for daemon in daemons]
    for daemon in daemons:
        daemon.start()


class Nemesis:
    """A seed fixes the faults, their order and their lengths. Who is active when one strikes, and
    how the processes interleave, is up to the machine.
    """

    def __init__(self, cluster: Cluster, clocks: dict[str, WallClock], seed: int) -> None:
        self._cluster = cluster
        self._zookeeper = cluster.zookeeper
        self._network: Namespaces = cluster.network
        self._clocks = clocks
        self._chance = random.Random(seed)
        self._daemons = cluster.daemons | cluster.zookeeper.daemons
        self._everyone = [*self._daemons, *ROAMING, *map(pinned_to, cluster.rms)]
        self._active = self._leader = ""
        # Faults of different families never need the same process, so they can overlap.
        self._families = [self._rm_faults(), self._zookeeper_faults(), self._node_faults()]
        self._families.append(self._network_faults())
        self._deck: list[tuple[int, str]] = []

    def strike(self, history: History) -> None:
        """One round on a healthy cluster: one fault, or two that overlap."""
        self._active, self._leader = self._cluster.active(), self._zookeeper.leader()
        if not self._deck:  # a deck rather than dice, so that a short run meets every kind
            self._deck = [(n, kind) for n, family in enumerate(self._families) for kind in family]
            self._chance.shuffle(self._deck)
        drawn = [self._deck.pop()]
        if self._deck and self._deck[-1][0] != drawn[0][0] and self._chance.random() < 0.4:
            drawn.append(self._deck.pop())
        with contextlib.ExitStack() as in_force:
            for family, kind in drawn:
                in_force.enter_context(recorded(history, kind, self._families[family][kind]()))
                time.sleep(self._length())

    def _length(self) -> float:
        """From within the failure detector's wait to beyond the session timeout."""
        limit = self._chance.choices([0.3, 1.5, 4, 14], weights=[6, 14, 4, 1])[0]
        return self._chance.uniform(limit / 3, limit)

    def _rm_faults(self) -> dict[str, Callable[[], Struck]]:
        rms = self._cluster.rms
        return {
            "kill the active": lambda: self._kill(self._active),
            "kill a standby": lambda: self._kill(self._standby()),
            "kill every RM": lambda: self._kill(*rms),
            "stop the active": lambda: self._stop(self._active),
            "freeze the active": lambda: self._freeze(self._active),
            "freeze a standby": lambda: self._freeze(self._standby()),
            "stick the active's loop": lambda: self._stick(self._active),
            "step the active's clock": lambda: self._step_clock(self._active),
            "hand over": self._hand_over,
        }

    def _zookeeper_faults(self) -> dict[str, Callable[[], Struck]]:
        servers = self._zookeeper.names
        return {
            "kill ZooKeeper's leader": lambda: self._kill(self._leader),
            "kill a ZooKeeper server": lambda: self._kill(self._chance.choice(servers)),
            "kill ZooKeeper's quorum": lambda: self._kill(*self._chance.sample(servers, 2)),
            "freeze a ZooKeeper server": lambda: self._freeze(self._chance.choice(servers)),
        }

    def _node_faults(self) -> dict[str, Callable[[], Struck]]:
        def node() -> str:
            return self._chance.choice(self._cluster.nodes)

        return {
            "kill an agent": lambda: self._kill(node()),
            "freeze an agent": lambda: self._freeze(node()),
            "step an agent's clock": lambda: self._step_clock(node()),
            "fill an agent's disk": lambda: self._fill_disk(node()),
        }

    def _network_faults(self) -> dict[str, Callable[[], Struck]]:
        def with_its_client() -> list[str]:
            return [self._active, pinned_to(self._active)]

        def minority() -> list[str]:
            return [*with_its_client(), self._leader, self._chance.choice(self._cluster.nodes)]

        def anyone() -> list[str]:
            return self._chance.sample(self._everyone, self._chance.randint(1, 6))

        servers, rms = self._zookeeper.names, self._cluster.rms
        return {
            "cut off the active": lambda: self._cut(with_its_client()),
            "refuse the active": lambda: self._cut(with_its_client(), how="refused"),
            "cut the active from ZooKeeper": lambda: self._cut([self._active], servers),
            "cut the active from its peers": lambda: self._cut([self._active], rms),
            "deafen the active": lambda: self._cut([self._active], outward=False),
            "mute the active": lambda: self._cut([self._active], inward=False),
            "cut off a minority": lambda: self._cut(minority()),
            "cut at random": lambda: self._cut(anyone(), inward=self._chance.random() < 0.5),
        }

    def _standby(self) -> str:
        return self._chance.choice([rm for rm in self._cluster.rms if rm != self._active])

    def _kill(self, *names: str) -> Struck:
        return kill(*(self._daemons[name] for name in names))

    def _stop(self, name: str) -> Struck:
        self._daemons[name].stop()
        yield [name]
        self._daemons[name].start()

    def _freeze(self, name: str) -> Struck:
        self._daemons[name].freeze()
        yield [name]
        self._daemons[name].thaw()

    def _stick(self, name: str) -> Struck:
        with stuck_loop(self._daemons[name]):
            yield [name]

    def _step_clock(self, name: str) -> Struck:
        self._clocks[name].set(self._chance.choice([-3600, 3600]))
        yield [name]
        self._clocks[name].set(0)

    def _hand_over(self) -> Struck:
        """Under another fault it may fail, which breaks no promise."""
        self._cluster.run("ha", "failover", "--patience", "2s", status=None)
        yield [self._active]

    def _fill_disk(self, node: str) -> Struck:
        disk = self._cluster.dir / node
        usage = os.statvfs(disk)
        _resize_disk(disk, f"size={(usage.f_blocks - usage.f_bfree) * usage.f_frsize + (4 << 20)}")
        with contextlib.suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
            while ballast.write(bytes(1 << 16)):
                pass
        yield [node]
        (disk / "ballast").unlink()
        _resize_disk(disk, _DISK_SIZE)

    def _cut(
        self,
        side: list[str],
        others: list[str] | None = None,
        *,
        how: Literal["dropped", "refused"] = "dropped",
        inward: bool = True,
        outward: bool = True,
    ) -> Struck:
        rest = [member for member in others or self._everyone if member not in side]
        if outward:
            self._network.block(side, rest, how)
        if inward:
            self._network.block(rest, side, how)
        yield side
        self._network.heal()
