"""What every system is asked to do, and the trials that are run on each in the same way."""

import contextlib
import os
import random
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from harness import Sandbox

from .. import now_ms
from .._jobs import resident_bytes

ACKNOWLEDGED_BEFORE_A_CRASH = 5


class System(ABC):
    """Managers and one worker, running as daemons of `box`."""

    box: Sandbox

    @abstractmethod
    def settle(self) -> str:
        """Waits until every manager is ready, and returns the active one."""

    @abstractmethod
    def submit(self, command: Sequence[str] | None = None, avoid: str = "") -> str:
        """Returns the job's id once it is stored. A job with no command need never start.

        Where it can be, the client is told to `avoid` the manager that has failed, and does not
        sleep between tries, so that only the managers' own time is counted.
        """

    @abstractmethod
    def knows(self, job: str) -> bool: ...

    @abstractmethod
    def flood(self, count: int) -> float:
        """Stores that many jobs as fast as it can. Returns how many a second."""

    def revive(self, manager: str) -> None:
        self.box[manager].start()

    def memory_mib(self) -> float:
        return resident_mib(self.box[self.settle()].pid)


def resident_mib(pid: int) -> float:
    return resident_bytes(pid) / 2**20


@dataclass(frozen=True)
class Crash:
    stored_ms: float
    started_ms: float
    lost: int


@contextlib.contextmanager
def doorbell(box: Sandbox) -> Iterator[tuple[list[str], Callable[[], float]]]:
    """A command, and a function that waits for it to run and tells when it did."""
    fifo = box.dir / f"bell-{time.monotonic_ns()}"
    os.mkfifo(fifo)
    descriptor = os.open(fifo, os.O_RDWR)

    def listen() -> float:
        os.read(descriptor, 1)
        return now_ms()

    with ThreadPoolExecutor(1) as thread:
        rung = thread.submit(listen)
        try:
            yield ["/bin/sh", "-c", f"echo > {fifo}"], lambda: rung.result(timeout=400)
        finally:
            os.write(descriptor, b"\n")
    os.close(descriptor)


def time_start(system: System) -> float:
    with doorbell(system.box) as (command, rung):
        start = now_ms()
        system.submit(command)
        return rung() - start


def time_crash(system: System, *, run: bool = True, revive: bool = True) -> Crash:
    """With `run`, the first job after the crash is also timed to its start."""
    victim = system.settle()
    time.sleep(random.uniform(0.1, 0.3))
    with doorbell(system.box) as (command, rung):
        acknowledged = [system.submit() for _ in range(ACKNOWLEDGED_BEFORE_A_CRASH)]
        start = now_ms()
        system.box[victim].signal(signal.SIGKILL)
        os.waitid(os.P_PID, system.box[victim].pid, os.WEXITED | os.WNOWAIT)
        first = system.submit(command if run else None, avoid=victim)
        stored = now_ms() - start
        started = rung() - start if run else 0
    system.box[victim].wait()
    # A system that forgets a job may also give its id to the next.
    lost = sum(job == first or not system.knows(job) for job in acknowledged)
    if revive:
        system.revive(victim)
    return Crash(stored, started, lost)


def time_freeze(system: System) -> float:
    """The victim is then replaced, not thawed, so that no trial inherits a backoff."""
    victim = system.settle()
    time.sleep(random.uniform(0.1, 0.3))
    start = now_ms()
    system.box[victim].freeze()
    system.submit(avoid=victim)
    elapsed = now_ms() - start
    system.box[victim].kill()
    system.revive(victim)
    return elapsed
