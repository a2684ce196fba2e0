"""A network of hosts on one bridge, whose faults are the kernel's own. Needs root.

Every host, and the bridge, is in a network namespace that only this process holds open. Nothing
leads out of them, and they vanish with the last process in them.
"""

import itertools
import os
import socket
import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, TypeVar

from .network import Address, Network
from .tamper import system_call

T = TypeVar("T")

_CLONE_NEWNET = 0x40000000
_SUBNET = "10.77.0"
_FIREWALL = """
table ip faults {
    set dropped { type ipv4_addr; }
    set refused { type ipv4_addr; }
    chain input {
        type filter hook input priority 0;
        ip saddr @dropped drop
        ip saddr @refused tcp flags & rst == 0 reject with tcp reset
    }
}
"""


def _in_new_thread(action: Callable[[], T]) -> T:
    """A namespace belongs to a thread, so one that is thrown away can change its own."""
    with ThreadPoolExecutor(max_workers=1) as thread:
        return thread.submit(action).result()


class _Host:
    def __init__(self, number: int) -> None:
        def create() -> int:
            system_call("unshare", _CLONE_NEWNET)
            return os.open("/proc/thread-self/ns/net", os.O_RDONLY)

        self.ip = f"{_SUBNET}.{number}"
        self.fd = _in_new_thread(create)
        self.path = f"/proc/{os.getpid()}/fd/{self.fd}"
        self.launcher = ["nsenter", f"--net={self.path}"]

    def run_ip(self, *commands: str) -> None:
        self._feed(["ip", "-batch", "-"], commands)

    def run_nft(self, *commands: str) -> None:
        self._feed(["nft", "-f", "-"], commands)

    def bring_up(self, device: str) -> None:
        address = f"address add {self.ip}/24 dev {device}"
        self.run_ip("link set lo up", address, f"link set {device} up")

    def _feed(self, program: list[str], lines: Iterable[str]) -> None:
        subprocess.run(self.launcher + program, input="\n".join(lines), text=True, check=True)


class Namespaces(Network):
    """Each member gets a host when it is first named."""

    def __init__(self) -> None:
        super().__init__()
        self._hosts: dict[str, _Host] = {}
        self._struck: set[str] = set()
        self._ports = itertools.count(2000)
        self._hub = _Host(254)
        self._hub.run_ip("link add hub type bridge")
        self._hub.bring_up("hub")

    def _host(self, member: str) -> _Host:
        if member not in self._hosts:
            host = self._hosts[member] = _Host(len(self._hosts) + 1)
            self._hub.run_ip(
                f"link add {member} type veth peer name eth0 netns {host.path}",
                f"link set {member} master hub up",
            )
            host.bring_up("eth0")
            host.run_nft(_FIREWALL)
        return self._hosts[member]

    def reserve(self, member: str = "") -> Address:
        return Address(self._host(member).ip, next(self._ports))

    def launcher(self, member: str) -> list[str]:
        return self._host(member).launcher

    def connect(self, address: Address, timeout: float) -> socket.socket:
        def from_hub() -> socket.socket:
            system_call("setns", self._hub.fd, _CLONE_NEWNET)
            return socket.create_connection(address, timeout)

        return _in_new_thread(from_hub)

    def block(
        self, senders: Iterable[str], receivers: Iterable[str], how: Literal["dropped", "refused"]
    ) -> None:
        """Stops packets in this one direction."""
        sources = ", ".join(self._host(sender).ip for sender in senders)
        for receiver in receivers:
            self._host(receiver).run_nft(f"add element ip faults {how} {{ {sources} }}")
            self._struck.add(receiver)

    def heal(self) -> None:
        while self._struck:
            host = self._hosts[self._struck.pop()]
            host.run_nft("flush set ip faults dropped", "flush set ip faults refused")

    def close(self) -> None:
        while self._hosts:
            os.close(self._hosts.popitem()[1].fd)
        os.close(self._hub.fd)
