"""Faults inside one process: a wall clock that jumps, and a thread that hangs."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from pathlib import Path

from .sandbox import Daemon

_PTRACE_DETACH, _PTRACE_SEIZE, _PTRACE_INTERRUPT = 17, 0x4206, 0x4207
_libc = ctypes.CDLL(None, use_errno=True)


def system_call(name: str, *args: int) -> None:
    """For the calls that Python 3.11 lacks."""
    if getattr(_libc, name)(*map(ctypes.c_long, args)) == -1:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


@contextlib.contextmanager
def stuck_loop(daemon: Daemon) -> Iterator[None]:
    """Stops the main thread alone, so that the others keep the ZooKeeper session alive."""
    system_call("ptrace", _PTRACE_SEIZE, daemon.pid, 0, 0)
    system_call("ptrace", _PTRACE_INTERRUPT, daemon.pid, 0, 0)
    os.waitpid(daemon.pid, 0)
    try:
        yield
    finally:
        system_call("ptrace", _PTRACE_DETACH, daemon.pid, 0, 0)


class WallClock:
    """A daemon's own wall clock, from its next start on. It does not mix with the sanitizers."""

    def __init__(self, daemon: Daemon) -> None:
        self._path = daemon.log_path.with_suffix(".clock")
        self.set(0)
        daemon.sandbox.afterwards.callback(self._remove_shared_memory, daemon)
        daemon.env |= {
            "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            "FAKETIME_TIMESTAMP_FILE": str(self._path),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }

    def set(self, seconds_ahead: int) -> None:
        draft = self._path.with_suffix(".draft")
        draft.write_text(f"{seconds_ahead:+d}\n")
        draft.replace(self._path)

    @staticmethod
    def _remove_shared_memory(daemon: Daemon) -> None:
        """libfaketime leaves it behind, and would fail in a later process with the same id."""
        for pid in daemon.pids:
            for name in (f"faketime_shm_{pid}", f"sem.faketime_sem_{pid}"):
                Path("/dev/shm", name).unlink(missing_ok=True)
