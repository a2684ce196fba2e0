"""Where members listen, and by which address they reach each other."""

import socket
from typing import NamedTuple


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class Network:
    """Plain loopback. Subclasses put something between the members that can fail."""

    def __init__(self) -> None:
        self._reserved: list[socket.socket] = []

    def reserve(self, member: str = "") -> Address:
        """An address on which `member` may listen, through any number of restarts.

        While a socket is bound to a port, the kernel gives that port to nobody who asks for any.
        As the socket does not listen, connections are refused, and a server can bind beside it.
        """
        holder = socket.socket()
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        self._reserved.append(holder)
        return Address(*holder.getsockname())

    def route(self, source: str, target: str, address: Address) -> Address:
        """What `source` must dial to reach `target`, which listens on `address`."""
        return address

    def launcher(self, member: str) -> list[str]:
        """The words that go before a command to run it on `member`'s host."""
        return []

    def connect(self, address: Address, timeout: float) -> socket.socket:
        """The test's own connection to a member, which no fault strikes."""
        return socket.create_connection(address, timeout)

    def heal(self) -> None:
        """Mends every link."""

    def close(self) -> None:
        while self._reserved:
            self._reserved.pop().close()
