"""Just enough of ZooKeeper's wire format to break a connection at a chosen request."""

import enum
import struct
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from .waiting import DEADLINE


class Op(enum.IntEnum):
    CONNECT = 0  # a connection's first frame, which has no header
    CREATE = 1
    DELETE = 2
    EXISTS = 3
    GET_DATA = 4
    SET_DATA = 5
    GET_ACL = 6
    SET_ACL = 7
    GET_CHILDREN = 8
    SYNC = 9
    PING = 11
    MULTI = 14
    AUTH = 100
    SET_WATCHES = 101
    CLOSE = -11


@dataclass(frozen=True)
class Request:
    xid: int | None  # None for CONNECT
    op: int
    body: bytes  # paths stand in it as plain text


@dataclass
class Trap:
    """Springs once, at the first request that `matches`.

    `lose` says whether ZooKeeper never sees the request, or carries it out and its reply is lost.
    `then` is the fate of the member's links to ZooKeeper: "reset" breaks just that connection,
    while "drop" and "refuse" last until they are healed.
    """

    matches: Callable[[Request], bool]
    lose: Literal["request", "reply"] = "reply"
    then: Literal["reset", "drop", "refuse"] = "reset"
    sprung: threading.Event = field(default_factory=threading.Event)

    def wait(self) -> None:
        assert self.sprung.wait(DEADLINE), "no request sprang the trap"


class Conversation:
    """Follows one connection. `traps` is shared with the member's other connections."""

    def __init__(self, traps: list[Trap], requests: list[Request]) -> None:
        self._traps = traps
        self._requests = requests
        self._awaited: dict[int | None, Trap] = {}
        self._asked = self._answered = False

    def on_request(self, frame: bytes) -> Trap | None:
        """Takes a frame without its length. Returns the trap that it springs, if any."""
        xid, op = struct.unpack_from(">ii", frame) if self._asked else (None, Op.CONNECT)
        self._asked = True
        request = Request(xid, op, frame)
        self._requests.append(request)
        trap = next((trap for trap in self._traps if trap.matches(request)), None)
        if trap:
            self._traps.remove(trap)
            if trap.lose == "request":
                return trap
            self._awaited[xid] = trap
        return None

    def on_reply(self, frame: bytes) -> Trap | None:
        xid = struct.unpack_from(">i", frame)[0] if self._answered else None
        self._answered = True
        return self._awaited.pop(xid, None)
