"""Waiting for conditions. A deadline only ends a test that would hang, so it is generous."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

DEADLINE = 90.0


def wait_until(probe: Callable[[], T | None], what: str = "", timeout: float = DEADLINE) -> T:
    """Returns the first true value of `probe`. `what` completes "waiting for ..."."""
    __tracebackhide__ = True
    give_up = time.monotonic() + timeout
    pause = 0.01
    while not (value := probe()):
        if time.monotonic() > give_up:
            raise AssertionError(f"gave up after {timeout:g} s waiting for {what or probe}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value


def holds_for(seconds: float, probe: Callable[[], object], what: str) -> None:
    """Checks that `probe` stays true: the way to show that something does not happen."""
    __tracebackhide__ = True
    end = time.monotonic() + seconds
    while probe():
        if time.monotonic() > end:
            return
        time.sleep(0.1)
    raise AssertionError(f"it ceased to be true that {what}")
