"""Apache Hadoop YARN: two ResourceManagers with ZKRMStateStore, and a NodeManager."""

import contextlib
import secrets
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from xml.sax.saxutils import escape

from harness import Network, Sandbox, ZooKeeper, wait_until
from harness.hadoop import hadoop_classpath

from .. import now_ms
from .system import System

Properties = Mapping[str, object]

RMS = ("rm1", "rm2")
RM = "yarn.resourcemanager."
NM = "yarn.nodemanager."
CAPACITY = "yarn.scheduler.capacity."

# In every run. No client or NodeManager sleeps, and no limit on applications gets in the way.
ADVANTAGES: Properties = {
    "yarn.client.failover-sleep-base-ms": 2,
    "yarn.client.failover-sleep-max-ms": 2,
    "yarn.client.failover-max-attempts": 1_000_000,
    "yarn.client.application-client-protocol.poll-interval-ms": 2,
    CAPACITY + "maximum-applications": 10_000_000,
    CAPACITY + "maximum-am-resource-percent": 1,
    "yarn.scheduler.minimum-allocation-mb": 128,
}
TUNED: Properties = {
    RM + "zk-timeout-ms": 400,  # the least that the servers grant
    RM + "work-preserving-recovery.scheduling-wait-ms": 0,
    RM + "nodemanagers.heartbeat-interval-ms": 20,
}
# With thousands of applications in its heap, a pause of the JVM must not cost an RM its session.
TUNED_FOR_LOAD: Properties = {**TUNED, RM + "zk-timeout-ms": 2000}
FLOOD_THREADS = (4, 32)

_HIGH_AVAILABILITY: Properties = {
    RM + "ha.enabled": "true",
    RM + "ha.rm-ids": ",".join(RMS),
    RM + "recovery.enabled": "true",
    RM + "store.class": "org.apache.hadoop.yarn.server.resourcemanager.recovery.ZKRMStateStore",
    CAPACITY + "root.queues": "default",
    CAPACITY + "root.default.capacity": 100,
    NM + "vmem-check-enabled": "false",
    NM + "disk-health-checker.enable": "false",
}
_RM_PORTS = ("", "scheduler.", "resource-tracker.", "admin.", "webapp.")
_JAVA = (
    "java",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "-Djava.net.preferIPv4Stack=true",
    "-Djute.maxbuffer=67108864",  # the list of 100,000 applications is one reply
)
_LOG_SETTINGS = """log4j.rootLogger=WARN,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.Target=System.err
log4j.appender.out.layout=org.apache.log4j.SimpleLayout
"""


def client_of(addresses: Mapping[str, object]) -> Properties:
    """For a client of RMs that are not YARN's."""
    ports = {f"{RM}address.{rm}": address for rm, address in addresses.items()}
    return {**_HIGH_AVAILABILITY, **ADVANTAGES, **ports}


def _write_site(path: Path, properties: Properties) -> None:
    rows = (
        f"<property><name>{name}</name><value>{escape(str(value))}</value></property>\n"
        for name, value in properties.items()
    )
    path.write_text(f"<configuration>\n{''.join(rows)}</configuration>\n")


class StockClient:
    """YarnLoad.java, for the cluster that `properties` describe."""

    def __init__(self, box: Sandbox, properties: Properties) -> None:
        directory = box.dir / "conf"
        directory.mkdir()
        for name in ("yarn-site.xml", "capacity-scheduler.xml"):
            _write_site(directory / name, properties)
        _write_site(directory / "core-site.xml", {})
        (directory / "log4j.properties").write_text(_LOG_SETTINGS)
        classpath = hadoop_classpath(Path(__file__).with_name("YarnLoad.java"), servers=True)
        self.java = [*_JAVA, "-cp", f"{directory}:{classpath}"]
        self._process = box.spawn(
            *self.java, "YarnLoad", stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
        )

    def try_to(self, *words: object) -> str:
        assert self._process.stdin and self._process.stdout
        print(*words, file=self._process.stdin, flush=True)
        return str(self._process.stdout.readline()).strip()

    def ask(self, *words: object) -> str:
        answer = self.try_to(*words)
        assert answer and not answer.startswith("error"), f"{words}: {answer}"
        return answer

    def flood(self, rm: str, count: int, mode: str = "checked") -> float:
        """The best rate of any number of threads."""
        share = count // len(FLOOD_THREADS)
        return max(float(self.ask("flood", rm, each, share, mode)) for each in FLOOD_THREADS)


class Yarn(System):
    def __init__(
        self, box: Sandbox, network: Network, zookeeper: ZooKeeper, settings: Properties
    ) -> None:
        self.box = box
        self._active = ""
        name = f"yarn-{secrets.token_hex(4)}"
        wiring: dict[str, object] = {
            "hadoop.zk.address": zookeeper.servers,
            RM + "cluster-id": name,
            RM + "zk-state-store.parent-path": f"/{name}",
            "hadoop.tmp.dir": box.dir / "tmp",
            NM + "local-dirs": box.dir / "local",
            NM + "log-dirs": box.dir / "logs",
        }
        for rm in RMS:
            wiring |= {f"{RM}{port}address.{rm}": network.reserve() for port in _RM_PORTS}
        wiring |= {
            f"{NM}{port}address": network.reserve() for port in ("", "localizer.", "webapp.")
        }
        self.client = StockClient(box, {**_HIGH_AVAILABILITY, **ADVANTAGES, **settings, **wiring})
        server = "org.apache.hadoop.yarn.server."
        for rm in RMS:
            main = server + "resourcemanager.ResourceManager"
            box.daemon(rm, *self.client.java, main, f"-D{RM}ha.id={rm}").start()
        box.daemon("nm", *self.client.java, server + "nodemanager.NodeManager")

    def _other(self, rm: str) -> str:
        return RMS[1 - RMS.index(rm)]

    def settle(self) -> str:
        def find() -> str | None:
            self.box.assert_sound()
            roles = {self.client.try_to("state", rm): rm for rm in RMS}
            return roles["active"] if set(roles) == {"active", "standby"} else None

        self._active = wait_until(find, "an active and a standby", timeout=600)
        if self.box["nm"].running:
            wait_until(lambda: self.client.ask("nodes", self._active) == "1", "the NodeManager")
        return self._active

    def submit(self, command: Sequence[str] | None = None, avoid: str = "") -> str:
        if avoid:
            self._active = self._other(avoid)
        return self.client.ask("submit", self._active, shlex.join(command or []))

    def knows(self, job: str) -> bool:
        return self.client.ask("knows", self._active, job) == "true"

    def flood(self, count: int) -> float:
        return self.client.flood(self.settle(), count, "unchecked")

    def time_handover(self) -> float:
        """Forced transitions from a running JVM, which is quicker than any command could be."""
        old = self.settle()
        start = now_ms()
        self.client.ask("to-standby", old)
        self.client.ask("to-active", self._other(old))
        self.submit(avoid=old)
        return now_ms() - start

    def warm_up(self) -> None:
        """Each JVM has been active once. Going there and back leaves the lock with the active."""
        self.time_handover()
        self.time_handover()

    def revive(self, manager: str) -> None:
        super().revive(manager)
        self.warm_up()


@contextlib.contextmanager
def yarn(zookeeper: ZooKeeper, settings: Properties, nodes: int) -> Iterator[Yarn]:
    with contextlib.closing(Network()) as network, Sandbox() as box:
        system = Yarn(box, network, zookeeper, settings)
        if nodes:
            box["nm"].start()
        system.warm_up()
        yield system
