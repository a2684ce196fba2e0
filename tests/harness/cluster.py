"""A minirm cluster: RMs and agents that are the test's own children, and the CLI to drive them."""

import getpass
import json
import secrets
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .ledger import Ledger
from .network import Network
from .sandbox import BIN, Daemon, Sandbox
from .waiting import wait_until
from .zookeeper import ZooKeeper

Settings = Mapping[str, object]  # "section.key" to value; None leaves the key out

# The tests' default: however loaded the machine, only a crash or a request moves the lead.
CALM: Settings = {
    "zookeeper.session-timeout": "60s",
    "ha.suspect-after": "15s",
    "ha.challenge-timeout": "20s",
}
# For tests of freezes and partitions. The session stays long, so no takeover is owed to its expiry.
QUICK_FAILOVER: Settings = {"ha.suspect-after": "400ms", "ha.challenge-timeout": "1500ms"}
# The product's own timings, for benchmarks.
SHIPPED: Settings = dict.fromkeys(CALM)


class Cluster(Sandbox):
    """Members are the daemons "rm1", ... and "node1", ...: `cluster["rm1"].pid`.

    Entering it formats the store and, unless `start` is false, starts the members and waits until
    a job can run. Each member reads NAME.conf, and the CLI minirm.conf. The cluster takes over
    `network`; pass Relays() to be able to cut links.
    """

    def __init__(
        self,
        zookeeper: ZooKeeper,
        *,
        rms: int = 2,
        nodes: int = 1,
        settings: Settings | None = None,
        network: Network | None = None,
        start: bool = True,
        format: bool = True,
    ) -> None:
        super().__init__()
        self.zookeeper = zookeeper
        self.network: Any = network or Network()
        self.afterwards.callback(self.network.close)
        self.ledger = Ledger(self.dir)
        self.rms = [f"rm{number}" for number in range(1, rms + 1)]
        self.nodes: list[str] = []
        self.addresses = {rm: self.network.reserve(rm) for rm in self.rms}
        self.settings = {
            "cluster.id": f"test-{secrets.token_hex(4)}",
            "cluster.key-file": "cluster.key",
            "node.vcores": 4,
            "node.run-as": "root" if getpass.getuser() == "root" else None,
            **CALM,
            **(settings or {}),
        }
        self.id = str(self.settings["cluster.id"])
        self.config = self.configure("client")
        self.env["MINIRM_CONFIG"] = str(self.config)
        self._start_at_once, self._format = start, format
        for rm in self.rms:
            self._declare(rm, "minirmd", "--id", rm)
        for _ in range(nodes):
            self.add_node()

    def _set_up(self) -> None:
        self.run("key", "create", self.dir / "cluster.key")
        if self._format:
            self.run("ha", "format")
        if self._start_at_once:
            self.start(*self.rms, *self.nodes)
            self.wait_ready()

    def _wind_down(self) -> None:
        """Members get SIGTERM, so that their way out is tested too, and checked for leaks."""
        self.network.heal()
        for name in [*self.nodes, *self.rms]:
            if self[name].running:
                self[name].stop()

    # Members

    def configure(self, member: str, settings: Settings | None = None, file: str = "") -> Path:
        """Writes the file for a member's next start, with `settings` over the cluster's."""
        servers = self.zookeeper.addresses.items()
        routes = [self.network.route(member, name, address) for name, address in servers]
        wiring: dict[str, object] = {"zookeeper.servers": ",".join(map(str, routes))}
        for rm, address in self.addresses.items():
            route = address if rm == member else self.network.route(member, rm, address)
            wiring[f"rm.{rm}.address"] = route
        sections = defaultdict(list)
        for name, value in {**wiring, **self.settings, **(settings or {})}.items():
            section, _, key = name.rpartition(".")
            if value is not None:
                sections[section].append(f"{key} = {value}\n")
        path = self.dir / (file or ("minirm.conf" if member == "client" else f"{member}.conf"))
        path.write_text("\n".join(f"[{name}]\n{''.join(keys)}" for name, keys in sections.items()))
        return path

    def _declare(self, name: str, program: str, *args: object) -> Daemon:
        command = [BIN / program, "--config", self.configure(name), *args]
        return self.daemon(name, *self.network.launcher(name), *command)

    def add_node(self) -> Daemon:
        """Declares one more agent, whose work directory is `dir / NAME`. It is not started yet."""
        name = f"node{len(self.nodes) + 1}"
        self.nodes.append(name)
        return self._declare(name, "minirm-node", "--name", name, "--work-dir", self.dir / name)

    def start(self, *names: str) -> None:
        for name in names:
            self[name].start()

    def kill(self, *names: str) -> None:
        for name in names:
            self[name].kill()

    def stop(self, name: str) -> None:
        self[name].stop()

    def freeze(self, name: str) -> None:
        self[name].freeze()

    def thaw(self, name: str) -> None:
        self[name].thaw()

    def log(self, name: str) -> str:
        return self[name].log()

    # The CLI

    def run(self, *args: object, **options: Any) -> subprocess.CompletedProcess[Any]:
        """Runs `minirm ARGS`, which must exit with `status` (0). Options are those of execute()."""
        __tracebackhide__ = True
        return self.execute(*self.network.launcher("client"), BIN / "minirm", *args, **options)

    def background(self, *args: object, **options: Any) -> subprocess.Popen[Any]:
        """Starts `minirm ARGS`. Options are those of spawn()."""
        return self.spawn(*self.network.launcher("client"), BIN / "minirm", *args, **options)

    def json(self, *args: object, **options: Any) -> Any:
        """Runs `minirm ARGS --json`."""
        return json.loads(self.run(*args, "--json", **options).stdout)

    def submit(self, *command: object, **options: object) -> int:
        """`submit("sleep", 1, tasks=2, scratch=True, env=["A=1", "B=2"])` returns the job's id."""
        flags: list[object] = []
        for name, given in options.items():
            flag = "--" + name.replace("_", "-")
            for value in given if isinstance(given, list) else [given]:
                flags += [flag] if value is True else [flag, value]
        return int(self.run("submit", *flags, "--", *command).stdout)

    def submit_many(self, jobs: Iterable[Mapping[str, object]], **options: Any) -> list[int]:
        """Submits the lines of a job file."""
        lines = "".join(json.dumps(job) + "\n" for job in jobs)
        ids = self.run("submit", "--file", "-", input=lines, **options).stdout
        return [int(word) for word in ids.split()]

    def status(self, job: int) -> Any:
        return self.json("status", job)

    def ha_status(self) -> Any:
        """`ha status`, whether or not there is an active."""
        return self.json("ha", "status", status=None)

    def roles(self) -> dict[str, str]:
        return {rm["id"]: rm["state"] for rm in self.ha_status()["rms"]}

    def epoch(self) -> int:
        return int(self.ha_status()["epoch"])

    # Waiting

    def active(self, other_than: str | None = None) -> str:
        """Waits until there is an active, and returns its name."""

        def find() -> str | None:
            self.assert_sound()
            active: str | None = self.ha_status()["active"]
            return None if active == other_than else active

        return wait_until(find, f"an active other than {other_than}")

    def standbys(self) -> list[str]:
        active = self.active()
        return [rm for rm in self.rms if rm != active]

    def wait_role(self, rm: str, role: str) -> None:
        wait_until(lambda: self.roles()[rm] == role, f"{rm} to be {role}")

    def wait_fit(self, *rms: str) -> None:
        """Waits until these have caught up and could take over, which not every standby can yet."""
        wait_until(
            lambda: set(rms) <= {each["id"] for each in self.ha_status()["rms"] if each["fit"]},
            f"{' and '.join(rms)} to be fit",
        )

    def wait_job(self, job: int, state: str) -> None:
        wait_until(lambda: self.status(job)["state"] == state, f"job {job} to be {state}")

    def wait_node(self, node: str, state: str) -> None:
        wait_until(
            lambda: (node, state) in [(each["name"], each["state"]) for each in self.json("nodes")],
            f"{node} to be {state}",
        )

    def wait_ready(self) -> str:
        """Waits until one running RM is active, the others stand by, and running nodes are up."""
        running = [rm for rm in self.rms if self[rm].running]

        def settled() -> str | None:
            self.assert_sound()
            status = self.ha_status()
            roles = sorted(rm["state"] for rm in status["rms"] if rm["id"] in running)
            ready = roles == ["active"] + ["standby"] * (len(running) - 1)
            return str(status["active"]) if ready else None

        active = wait_until(settled, "one active, and standbys")
        for node in self.nodes:
            if self[node].running:
                self.wait_node(node, "UP")
        return active
