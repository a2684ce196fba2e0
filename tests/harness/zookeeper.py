"""Debian's ZooKeeper: one server or an ensemble, private to the tests."""

import contextlib
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from kazoo.client import KazooClient

from .network import Network
from .sandbox import Sandbox
from .waiting import DEADLINE, wait_until

_CLASSPATH = "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar"
_SMALL_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m")
_THROWAWAY_DISK = {"forceSync": "no", "preAllocSize": 4096}
_SETTINGS = {
    "tickTime": 200,
    "initLimit": 100,
    "syncLimit": 25,
    "minSessionTimeout": 400,
    "maxSessionTimeout": 600_000,
    "maxClientCnxns": 0,
    "admin.enableServer": "false",
    "4lw.commands.whitelist": "*",
}


class ZooKeeper(Sandbox):
    """The servers are the daemons "zk1", "zk2", ...: `zookeeper["zk1"].kill()`.

    Tests cut no power, so only a `production` server, for benchmarks, syncs to disk and has the
    JVM's defaults.
    """

    def __init__(
        self,
        servers: int = 1,
        *,
        production: bool = False,
        settings: Mapping[str, object] | None = None,
        network: Network | None = None,
    ) -> None:
        super().__init__()
        self.names = [f"zk{number}" for number in range(1, servers + 1)]
        self._network = network or self.afterwards.enter_context(contextlib.closing(Network()))
        self.addresses = {name: self._network.reserve(name) for name in self.names}
        common = _SETTINGS | ({} if production else _THROWAWAY_DISK) | dict(settings or {})
        if servers > 1:
            for number, name in enumerate(self.names, 1):
                quorum, election = self._network.reserve(name), self._network.reserve(name)
                common[f"server.{number}"] = f"{quorum}:{election.port}"
        for name in self.names:
            self._declare(name, common, () if production else _SMALL_JVM)

    def _declare(self, name: str, common: Mapping[str, object], jvm: tuple[str, ...]) -> None:
        self.wipe(name)
        host, port = self.addresses[name]
        own = {"dataDir": self.data_dir(name), "clientPortAddress": host, "clientPort": port}
        config = self.dir / f"{name}.cfg"
        config.write_text("".join(f"{key}={value}\n" for key, value in {**common, **own}.items()))
        self.daemon(
            name,
            *self._network.launcher(name),
            "java",
            *jvm,
            "-XX:-UsePerfData",
            "-Djava.net.preferIPv4Stack=true",
            "-Dzookeeper.jmx.log4j.disable=true",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
            *("-cp", _CLASSPATH, "org.apache.zookeeper.server.quorum.QuorumPeerMain", config),
        )

    def _set_up(self) -> None:
        self.start()

    @property
    def servers(self) -> str:
        """The value of zookeeper.servers."""
        return ",".join(map(str, self.addresses.values()))

    def data_dir(self, name: str = "zk1") -> Path:
        return self.dir / name

    def wipe(self, name: str = "zk1") -> None:
        """Empties a stopped server."""
        shutil.rmtree(self.data_dir(name), ignore_errors=True)
        self.data_dir(name).mkdir()
        (self.data_dir(name) / "myid").write_text(name.removeprefix("zk"))

    def start(self, *names: str) -> None:
        """Starts these servers, or all that are down, and waits until they serve."""
        names = names or tuple(name for name in self.names if not self[name].running)
        for name in names:
            self[name].start()
        self.wait_serving(*names)

    def wait_serving(self, *names: str) -> None:
        for name in names or self.names:
            wait_until(lambda: self.mode(name), f"{name} to serve")

    def kill(self, *names: str) -> None:
        """Kills these servers, or all that run."""
        for name in names or [name for name in self.names if self[name].running]:
            self[name].kill()

    def stats(self, name: str = "zk1") -> dict[str, str]:
        """The server's `mntr` figures, such as "zk_znode_count". Empty unless it serves."""
        lines = self._ask(name, "mntr", timeout=10).splitlines()
        return dict(line.split("\t", 1) for line in lines if "\t" in line)

    def mode(self, name: str, timeout: float = 0.5) -> str:
        """Is "leader", "follower" or "standalone"; or empty unless it serves.

        A server that is asked while it starts may never answer, hence the short wait.
        """
        found = re.search(r"^Mode: (\w+)", self._ask(name, "srvr", timeout), re.M)
        return found[1] if found else ""

    def find_leader(self) -> str | None:
        return next((n for n in self.names if self.mode(n) in ("leader", "standalone")), None)

    def leader(self) -> str:
        return wait_until(self.find_leader, "ZooKeeper to elect a leader")

    @contextlib.contextmanager
    def client(self) -> Iterator[KazooClient]:
        """A stranger's session. It sees a cluster's znodes only if zookeeper.acl lets it."""
        client = KazooClient(self.servers, timeout=30)
        client.start(DEADLINE)
        try:
            yield client
        finally:
            client.stop()
            client.close()

    def _ask(self, name: str, word: str, timeout: float) -> str:
        try:
            with self._network.connect(self.addresses[name], timeout) as connection:
                connection.sendall(word.encode())
                return connection.makefile().read()
        except OSError:
            return ""
