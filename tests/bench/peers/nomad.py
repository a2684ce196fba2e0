"""HashiCorp Nomad: three servers and a client, if `nomad` is on the PATH."""

import contextlib
import http.client
import json
import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from harness import Address, Network, Sandbox, wait_until

from .. import timed
from .system import System

SERVERS = ("server1", "server2", "server3")
FLOOD_THREADS = 32
# A follower holds a request for a frozen leader, so a new one is made this often.
TRY_SECONDS = 0.1


def is_installed() -> bool:
    return shutil.which("nomad") is not None


def _job(command: Sequence[str] | None) -> dict[str, Any]:
    """With no command, it is for a datacenter that does not exist."""
    program, *args = command or ["/bin/true"]
    task = {
        "Name": "task",
        "Driver": "raw_exec",
        "Config": {"command": program, "args": args},
        "Resources": {"CPU": 20, "MemoryMB": 16},
    }
    return {
        "ID": secrets.token_hex(8),
        "Type": "batch",
        "Datacenters": ["dc1" if command else "nowhere"],
        "TaskGroups": [{"Name": "group", "Tasks": [task]}],
    }


def _request(link: http.client.HTTPConnection, path: str, body: object = None) -> Any:
    """None unless it succeeds."""
    with contextlib.suppress(OSError, http.client.HTTPException):
        link.request("POST" if body else "GET", f"/v1/{path}", json.dumps(body) if body else None)
        reply = link.getresponse()
        text = reply.read()
        return json.loads(text) if reply.status == 200 else None
    return None


class Nomad(System):
    def __init__(self, box: Sandbox, network: Network) -> None:
        self.box = box
        self._asked = SERVERS[0]
        self._ports = {
            name: {port: network.reserve() for port in ("http", "rpc", "serf")}
            for name in (*SERVERS, "client")
        }
        for name in SERVERS:
            join = {"retry_join": self._addresses("serf"), "retry_interval": "1s"}
            self._start(name, server={"enabled": True, "bootstrap_expect": 3, "server_join": join})
        # Only fingerprinters that look at this machine: the others ask clouds' metadata services.
        options = {
            "fingerprint.allowlist": "arch,cgroup,cpu,host,memory,network,nomad,signal,storage",
            "driver.allowlist": "raw_exec",
        }
        client = {"enabled": True, "servers": self._addresses("rpc"), "options": options}
        client |= {"network_interface": "lo", "cpu_total_compute": 4000}
        self._start("client", client=client, plugin={"raw_exec": {"config": {"enabled": True}}})

    def _addresses(self, port: str) -> list[str]:
        return [str(self._ports[name][port]) for name in SERVERS]

    def _start(self, name: str, **role: object) -> None:
        ports = self._ports[name]
        settings = {
            "name": name,
            "data_dir": str(self.box.dir / name),
            "bind_addr": "127.0.0.1",
            "ports": {port: address.port for port, address in ports.items()},
            "advertise": {port: str(address) for port, address in ports.items()},
            "log_level": "WARN",
            "disable_update_check": True,
            "consul": dict.fromkeys(
                ("auto_advertise", "server_auto_join", "client_auto_join"), False
            ),
            **role,
        }
        path = self.box.dir / f"{name}.json"
        path.write_text(json.dumps(settings))
        self.box.daemon(name, "nomad", "agent", f"-config={path}").start()

    def _link(self, name: str, timeout: float) -> contextlib.closing[http.client.HTTPConnection]:
        address: Address = self._ports[name]["http"]
        return contextlib.closing(http.client.HTTPConnection(*address, timeout=timeout))

    def _get(self, path: str) -> Any:
        with self._link(self._asked, 10) as link:
            return _request(link, path)

    def settle(self) -> str:
        def find() -> str | None:
            self.box.assert_sound()
            servers = (self._get("operator/autopilot/health") or {}).get("Servers", [])
            if sum(server["Healthy"] and server["Voter"] for server in servers) < len(SERVERS):
                return None
            if [node["Status"] for node in self._get("nodes") or []] != ["ready"]:
                return None
            return next((each["Name"].split(".")[0] for each in servers if each["Leader"]), None)

        self._asked = wait_until(find, "three healthy servers and the client")
        return self._asked

    def submit(self, command: Sequence[str] | None = None, avoid: str = "") -> str:
        job = _job(command)
        candidates = [name for name in SERVERS if name != avoid] if avoid else [self._asked]
        give_up = time.monotonic() + 120
        while time.monotonic() < give_up:
            for self._asked in candidates:
                with self._link(self._asked, TRY_SECONDS if avoid else 10) as link:
                    if _request(link, "jobs", {"Job": job}):
                        return str(job["ID"])
            time.sleep(0.002)
        raise AssertionError("no Nomad server took the job")

    def knows(self, job: str) -> bool:
        return self._get(f"job/{job}") is not None

    def flood(self, count: int) -> float:
        leader, each = self.settle(), max(count // FLOOD_THREADS, 1)

        def share(_: int) -> None:
            with self._link(leader, 60) as link:
                for _ in range(each):
                    assert _request(link, "jobs", {"Job": _job(None)})

        with ThreadPoolExecutor(FLOOD_THREADS) as threads:
            ms = timed(lambda: list(threads.map(share, range(FLOOD_THREADS))))
        return each * FLOOD_THREADS / ms * 1000


@contextlib.contextmanager
def nomad() -> Iterator[Nomad]:
    with contextlib.closing(Network()) as network, Sandbox() as box:
        yield Nomad(box, network)
