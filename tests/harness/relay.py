"""A network whose every link runs through a relay, and so can be cut by itself. Needs no root."""

import asyncio
import contextlib
import socket
import struct
import threading
from collections import defaultdict
from collections.abc import Callable, Coroutine
from typing import Any, Literal, TypeVar

from .network import Address, Network
from .zkwire import Conversation, Request, Sprung, Tap, Trap

T = TypeVar("T")
State = Literal["whole", "drop", "refuse"]
Inspect = Callable[[bytes], bool]

_IP_MINTTL = 21
_PROBE_INTERVAL = 0.03


def _reset(writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError):
        linger = struct.pack("ii", 1, 0)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
    writer.transport.abort()


class _Link:
    """Carries the connections that `source` makes to `target`. Lives on the relays' loop."""

    def __init__(self, relays: "Relays", source: str, target: str, upstream: Address) -> None:
        self.source, self.target = source, target
        self.address = relays.reserve()
        self._relays = relays
        self._upstream = upstream
        self._state: State = "whole"
        self._flowing = asyncio.Event()
        self._target_listens = True
        self._listener: socket.socket | None = None
        self._writers: set[asyncio.StreamWriter] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self.set_state("whole")

    def set_state(self, state: State) -> None:
        self._state = state
        if state == "drop":
            self._flowing.clear()
        else:
            self._flowing.set()
        self._adjust_listener()
        if state == "refuse":
            self.reset()

    def reset(self) -> None:
        for writer in self._writers:
            _reset(writer)

    async def close(self) -> None:
        self.set_state("refuse")
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _adjust_listener(self) -> None:
        """A black hole swallows even the SYN. Otherwise the link refuses when its target does."""
        loop = asyncio.get_running_loop()
        if self._state == "refuse" or (self._state == "whole" and not self._target_listens):
            if self._listener:
                loop.remove_reader(self._listener)
                self._listener.close()
                self._listener = None
            return
        if not self._listener:
            self._listener = socket.create_server(self.address, backlog=1024)
            self._listener.setblocking(False)
            loop.add_reader(self._listener, self._accept, self._listener)
        # The kernel discards a packet whose time to live is below this, and all of ours are.
        least_ttl = 255 if self._state == "drop" else 0
        self._listener.setsockopt(socket.IPPROTO_IP, _IP_MINTTL, least_ttl)

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            connection = listener.accept()[0]
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._start(self._carry(connection))

    async def _refuse_until_target_listens(self) -> None:
        while not self._target_listens:
            await asyncio.sleep(_PROBE_INTERVAL)
            with socket.socket() as probe:
                self._target_listens = probe.connect_ex(self._upstream) == 0
        self._adjust_listener()

    async def _carry(self, connection: socket.socket) -> None:
        with contextlib.ExitStack() as stack:

            def own(writer: asyncio.StreamWriter) -> None:
                self._writers.add(writer)
                stack.callback(self._writers.discard, writer)
                stack.callback(writer.close)

            from_source, to_source = await asyncio.open_connection(sock=connection)
            own(to_source)
            await self._flowing.wait()
            try:
                from_target, to_target = await asyncio.open_connection(*self._upstream)
            except OSError:
                # The one connection that was accepted too many: a dying process does the same.
                if self._target_listens:
                    self._target_listens = False
                    self._adjust_listener()
                    self._start(self._refuse_until_target_listens())
                _reset(to_source)
                return
            own(to_target)
            if self._state == "refuse":
                self.reset()
            talk = Conversation(self._relays.taps[self.source]) if "zk" in self.target else None
            await asyncio.gather(
                self._pump(from_source, to_target, talk.on_request if talk else None),
                self._pump(from_target, to_source, talk.on_reply if talk else None),
            )

    async def _pump(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, inspect: Inspect | None
    ) -> None:
        """A black hole holds back data and the news of a close, as retransmission would."""
        try:
            while data := await (self._read_frame(reader) if inspect else reader.read(1 << 16)):
                await self._flowing.wait()
                if not inspect or inspect(data[4:]):
                    writer.write(data)
                    await writer.drain()
        except Sprung as sprung:
            self._relays.spring(sprung.args[0], self)
        except (OSError, asyncio.IncompleteReadError):
            pass
        await self._flowing.wait()
        writer.close()

    @staticmethod
    async def _read_frame(reader: asyncio.StreamReader) -> bytes:
        length = await reader.readexactly(4)
        return length + await reader.readexactly(int.from_bytes(length, "big"))


class Relays(Network):
    """Members are "rm1", "node1", "zk1", ... and "client"; "rm", "node" and "zk" name a kind.

    A fault takes two members and strikes the links between them, whoever dials; or one member,
    and strikes all its links. To a standby, an active that refuses looks like one that crashed.
    """

    def __init__(self) -> None:
        super().__init__()
        self._links: dict[tuple[str, str], _Link] = {}
        self.taps: defaultdict[str, Tap] = defaultdict(Tap)  # between each member and ZooKeeper
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def route(self, source: str, target: str, address: Address) -> Address:
        if (source, target) not in self._links:
            link = self._on_loop(lambda: _Link(self, source, target, address))
            self._links = self._links | {(source, target): link}  # the loop may be reading it
        return self._links[source, target].address

    def drop(self, one: str, other: str = "") -> None:
        """A black hole: nothing arrives, and sockets stay open."""
        self._on_loop(lambda: self._set_state(one, other, "drop"))

    def refuse(self, one: str, other: str = "") -> None:
        """Connections are reset, and new ones refused."""
        self._on_loop(lambda: self._set_state(one, other, "refuse"))

    def reset(self, one: str, other: str = "") -> None:
        """A blip: connections are reset, and new ones work."""

        def reset_all() -> None:
            for link in self._between(one, other):
                link.reset()

        self._on_loop(reset_all)

    def heal(self, one: str = "", other: str = "") -> None:
        self._on_loop(lambda: self._set_state(one, other, "whole"))

    def trap(self, member: str, trap: Trap) -> Trap:
        """Lays `trap` between `member` and ZooKeeper."""
        self._on_loop(lambda: self.taps[member].traps.append(trap))
        return trap

    def requests(self, member: str) -> list[Request]:
        """All that `member` has asked of ZooKeeper so far."""
        return list(self.taps[member].requests)

    def close(self) -> None:
        for link in self._links.values():
            asyncio.run_coroutine_threadsafe(link.close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        super().close()

    def spring(self, trap: Trap, link: _Link) -> None:
        """For a link: one of its frames met `trap`."""
        if trap.then == "reset":
            link.reset()
        else:
            self._set_state(link.source, "zk", trap.then)
        trap.sprung.set()

    def _between(self, one: str, other: str) -> list[_Link]:
        def named(pattern: str, member: str) -> bool:
            return pattern in ("", member, member.rstrip("0123456789"))

        links = [
            link
            for (a, b), link in self._links.items()
            if (named(one, a) and named(other, b)) or (named(one, b) and named(other, a))
        ]
        assert links or not one, f"there is no link between {one} and {other or 'anything'}"
        return links

    def _set_state(self, one: str, other: str, state: State) -> None:
        for link in self._between(one, other):
            link.set_state(state)

    def _on_loop(self, action: Callable[[], T]) -> T:
        async def act() -> T:
            return action()

        return asyncio.run_coroutine_threadsafe(act(), self._loop).result()
