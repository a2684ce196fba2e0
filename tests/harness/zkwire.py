"""Just enough of ZooKeeper's wire format to break a connection at a chosen request."""

import enum
import struct
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from .waiting import DEADLINE

_WATCH_XID = -1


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


@dataclass
class Tap:
    """What is done to one member's connections, and what was seen on them."""

    traps: list[Trap] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    deaf: bool = False  # its watches never fire


class Sprung(Exception):
    """A frame met the trap that is this exception's argument."""


class Conversation:
    """Follows one connection. Each method takes a frame, and says whether to pass it on."""

    def __init__(self, tap: Tap) -> None:
        self._tap = tap
        self._awaited: dict[int | None, Trap] = {}
        self._asked = self._answered = False

    def on_request(self, frame: bytes) -> bool:
        xid, op = struct.unpack_from(">ii", frame) if self._asked else (None, Op.CONNECT)
        self._asked = True
        request = Request(xid, op, frame)
        self._tap.requests.append(request)
        if trap := next((trap for trap in self._tap.traps if trap.matches(request)), None):
            self._tap.traps.remove(trap)
            if trap.lose == "request":
                raise Sprung(trap)
            self._awaited[xid] = trap
        return True

    def on_reply(self, frame: bytes) -> bool:
        xid = struct.unpack_from(">i", frame)[0] if self._answered else None
        self._answered = True
        if xid in self._awaited:
            raise Sprung(self._awaited.pop(xid))
        return not (self._tap.deaf and xid == _WATCH_XID)
