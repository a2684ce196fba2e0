"""Real Redis and PostgreSQL pairs, under the scripts of deploy/zkfc, and a client that writes."""

import contextlib
import ctypes
import getpass
import itertools
import os
import shlex
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import psutil
import psycopg2
import redis  # type: ignore[import]

from .cluster import Settings
from .network import Address
from .packages import install_packages, unpack_packages
from .sandbox import ROOT, Daemon, Sandbox
from .sidecars import Sidecars
from .waiting import DEADLINE, wait_until
from .zookeeper import ZooKeeper

# Sends a number to a copy. Returns whether the copy said that it has stored it.
Send = Callable[[str, int], bool]


class Write(NamedTuple):
    copy: str
    number: int
    start: float  # time.monotonic()
    end: float


class Writers:
    """A thread for each copy keeps offering it writes, whatever its role. So a copy that should
    refuse them, and does not, is found out."""

    def __init__(self) -> None:
        self.accepted: list[Write] = []

    @classmethod
    @contextlib.contextmanager
    def running(cls, copies: list[str], send: Send, pause: float) -> Iterator["Writers"]:
        self, stop, numbers = cls(), threading.Event(), itertools.count()

        def offer(copy: str) -> None:
            while not stop.wait(pause):
                number, start = next(numbers), time.monotonic()
                if send(copy, number):
                    self.accepted.append(Write(copy, number, start, time.monotonic()))

        with ThreadPoolExecutor(len(copies)) as threads:
            work = [threads.submit(offer, copy) for copy in copies]
            try:
                yield self
            finally:
                stop.set()
            for each in work:
                each.result()

    def next_on(self, copy: str, since: float | None = None) -> Write:
        """Waits for the first write that `copy` accepts from now on."""
        after = since or time.monotonic()
        return wait_until(
            lambda: next((w for w in self.accepted if w.copy == copy and w.start > after), None),
            f"{copy} to accept a write",
        )

    def reigns(self) -> list[str]:
        """Who accepted writes, in order. Two copies that did so at once take many turns here."""
        ordered = sorted(self.accepted, key=lambda write: write.end)
        return [copy for copy, _ in itertools.groupby(write.copy for write in ordered)]


class Pair(Sidecars):
    """db1 is the primary and db2 its replica. While the file `no-fence` exists, a fence fails."""

    script: str
    follow_starts_server: bool

    def __init__(
        self,
        zookeeper: ZooKeeper,
        section: Settings | None = None,
        settings: Settings | None = None,
    ) -> None:
        verbs = ["health", "watch", "promote", "demote", "follow"]
        commands = {f"{verb}-command": f"./service {verb}" for verb in verbs}
        commands["fence-command"] = "test ! -e no-fence && ./service fence"
        super().__init__(zookeeper, {**commands, **(section or {})}, settings=settings)
        self.servers = {copy: self.network.reserve(copy) for copy in self.copies}
        self.listing = " ".join(f"{copy}={address}" for copy, address in self.servers.items())
        shutil.copy(ROOT / "deploy/zkfc" / self.script, self.dir)

    def _set_up(self) -> None:
        super()._set_up()
        self._create()
        self.start(*self.copies)
        self._elect()
        self.wait_settled("db1", ["db2"])

    def _install(self, variables: Mapping[str, str], *launcher: str) -> None:
        """Writes the command `service`, where `variables` may use $ZKFC_ID."""
        exports = "".join(f'export {name}="{value}"\n' for name, value in variables.items())
        command = shlex.join([*launcher, f"./{self.script}"])
        (self.dir / "service").write_text(f'#!/bin/sh\n{exports}exec {command} "$@"\n')
        (self.dir / "service").chmod(0o755)

    def writers(self, pause: float = 0.02) -> contextlib.AbstractContextManager[Writers]:
        return Writers.running(self.copies, self.send, pause)

    def _create(self) -> None:
        raise NotImplementedError

    def _elect(self) -> None:
        """Unless db1 starts as a primary."""

    def send(self, copy: str, number: int) -> bool:
        raise NotImplementedError

    def numbers(self, copy: str) -> set[int]:
        """What the copy holds; nothing if it does not answer."""
        raise NotImplementedError

    def signal_server(self, copy: str, number: int) -> None:
        raise NotImplementedError

    def restart_server(self, copy: str) -> None:
        """Waits for its death, and then until it answers."""
        raise NotImplementedError


# ---- Redis ----


def redis_server(box: Sandbox, name: str, address: Address, *lines: str) -> Daemon:
    """Declares one that keeps nothing on disk. A `sentinel` line makes it a Sentinel."""
    install_packages("redis-tools")  # the package redis-server adds only this link, and a service
    program = box.dir / "redis-server"
    if not program.exists():
        program.symlink_to("/usr/bin/redis-check-rdb")
    mode = ["--sentinel"] if any(line.startswith("sentinel") for line in lines) else []
    own = [] if mode else ['save ""', "repl-diskless-sync-delay 0", f"dbfilename {name}.rdb"]
    common = [f"bind {address.host}", f"port {address.port}", f"pidfile {box.dir}/{name}.pid"]
    (box.dir / f"{name}.cfg").write_text("\n".join([*common, *own, *lines, ""]))
    return box.daemon(name, program, box.dir / f"{name}.cfg", *mode)


def redis_client(address: Address) -> Any:
    return redis.Redis(address.host, address.port, socket_timeout=DEADLINE, decode_responses=True)


def redis_sender(servers: Mapping[str, Address]) -> Send:
    clients = {copy: redis_client(address) for copy, address in servers.items()}

    def send(copy: str, number: int) -> bool:
        try:
            clients[copy].sadd("numbers", number)
        except (redis.ConnectionError, redis.ReadOnlyError):
            return False
        return True

    return send


class RedisPair(Pair):
    script = "redis"
    follow_starts_server = False

    def _create(self) -> None:
        pidfile = f"{self.dir}/$ZKFC_ID-redis.pid"
        self._install({"REDIS_COPIES": self.listing, "REDIS_PIDFILE": pidfile})
        self._send = redis_sender(self.servers)
        self._daemons: dict[str, Daemon] = {}
        for copy, address in self.servers.items():
            own = f"replicaof {address.host} {address.port}"
            server = redis_server(self, f"{copy}-redis", address, own)
            self._daemons[copy] = self.daemons.pop(server.name)  # its death fails no test
            server.start()

    def _elect(self) -> None:
        self.wait_problem("db1", "status 11")
        self.ha("failover", "db1", "--force")

    def send(self, copy: str, number: int) -> bool:
        return self._send(copy, number)

    def numbers(self, copy: str) -> set[int]:
        with contextlib.suppress(redis.ConnectionError):
            return set(map(int, redis_client(self.servers[copy]).smembers("numbers")))
        return set()

    def signal_server(self, copy: str, number: int) -> None:
        if self._daemons[copy].running:
            self._daemons[copy].signal(number)

    def restart_server(self, copy: str) -> None:
        self._daemons[copy].wait()
        self._daemons[copy].start()
        host, port = self.servers[copy]
        ping = ["redis-cli", "-h", host, "-p", port, "PING"]
        wait_until(lambda: "PONG" in self.execute(*ping, status=None).stdout, f"{copy} to answer")


# ---- PostgreSQL ----

_POSTGRESQL_CONF = """
listen_addresses = '127.0.0.1'
unix_socket_directories = '{sockets}'
wal_log_hints = on
wal_keep_size = 64MB
wal_retrieve_retry_interval = 200ms
shared_buffers = 8MB
max_connections = 30
fsync = off
log_min_error_statement = panic
"""


_PR_SET_CHILD_SUBREAPER = 36


@contextlib.contextmanager
def _reaping_servers() -> Iterator[None]:
    """A server leaves its parent, and none can start while the last is a zombie. So do for them
    what a container's pid 1 may not."""
    stop = threading.Event()

    def reap() -> None:
        while not stop.wait(0.2):
            for child in psutil.Process().children():
                with contextlib.suppress(psutil.NoSuchProcess):
                    if child.name() == "postgres":
                        os.waitpid(child.pid, os.WNOHANG)

    prctl = ctypes.CDLL(None).prctl
    assert prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1)) == 0
    with ThreadPoolExecutor(1) as thread:
        work = thread.submit(reap)
        try:
            yield
        finally:
            stop.set()
            prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(0))
        work.result()


class PostgresPair(Pair):
    script = "postgresql"
    follow_starts_server = True

    def _create(self) -> None:
        self.afterwards.enter_context(_reaping_servers())
        # A copy, as the server's user may be unable to reach the source tree.
        programs = unpack_packages("postgresql-15", "postgresql-client-15")
        unused = shutil.ignore_patterns("bitcode", "doc", "locale", "man")
        shutil.copytree(programs / "usr", self.dir / "usr", symlinks=True, ignore=unused)
        self._bin = self.dir / "usr/lib/postgresql/15/bin"
        self._connections: dict[str, Any] = {}
        self._home = self.dir / "pg"
        self._home.mkdir()
        self._launcher = []
        if getpass.getuser() == "root":  # which the server refuses to be
            shutil.chown(self._home, "nobody")
            self._launcher = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        self.env |= {"PGHOST": str(self._home), "PGUSER": "postgres", "HOME": str(self._home)}
        self.env["PG_BIN"] = str(self._bin)
        variables = {"PG_COPIES": self.listing, "PGDATA": f"{self._home}/$ZKFC_ID"}
        self._install(variables, *self._launcher)
        for copy, address in self.servers.items():
            self[copy].env["PG_OPTIONS"] = f"-p {address.port}"
            (self.dir / f"{copy}-postgresql.log").symlink_to(self._home / f"{copy}.log")

        first, second = self._home / "db1", self._home / "db2"
        self._tool("initdb", "--no-sync", "--wal-segsize=1", "-A", "trust", "-U", "postgres", first)
        with (first / "postgresql.conf").open("a") as conf:
            conf.write(_POSTGRESQL_CONF.format(sockets=self._home))
        self._start_server("db1")
        self._query("db1", "create table numbers (number bigint)")
        host, port = self.servers["db1"]
        self._tool("pg_basebackup", "-NR", "-c", "fast", "-h", host, "-p", port, "-D", second)
        self._start_server("db2")

    def _tool(self, name: str, *args: object) -> None:
        self.execute(*self._launcher, self._bin / name, *args)

    def _start_server(self, copy: str) -> None:
        data, options = self._home / copy, self[copy].env["PG_OPTIONS"]
        self._tool("pg_ctl", "start", "-D", data, "-l", f"{data}.log", "-o", options)

    def _query(self, copy: str, text: str) -> list[Any]:
        key = f"{copy} {threading.get_ident()}"
        if key not in self._connections or self._connections[key].closed:
            host, port = self.servers[copy]
            self._connections[key] = psycopg2.connect(host=host, port=port, user="postgres")
            self._connections[key].autocommit = True
        with self._connections[key].cursor() as cursor:
            cursor.execute(text)
            return list(cursor) if cursor.description else []

    def send(self, copy: str, number: int) -> bool:
        with contextlib.suppress(psycopg2.Error):
            self._query(copy, f"insert into numbers values ({number})")
            return True
        return False

    def numbers(self, copy: str) -> set[int]:
        with contextlib.suppress(psycopg2.Error):
            return {row[0] for row in self._query(copy, "select number from numbers")}
        return set()

    def server_processes(self, copy: str) -> list[psutil.Process]:
        found = []
        for process in psutil.process_iter(["name", "cwd"]):
            if process.info["name"] == "postgres" and process.info["cwd"] == str(self._home / copy):
                found.append(process)
        return found

    def signal_server(self, copy: str, number: int) -> None:
        for process in self.server_processes(copy):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def restart_server(self, copy: str) -> None:
        pid = int((self._home / copy / "postmaster.pid").read_text().split()[0])
        wait_until(lambda: not psutil.pid_exists(pid), f"{copy}'s server to be reaped")
        self._start_server(copy)

    def _wind_down(self) -> None:
        super()._wind_down()
        for copy in self.copies:  # unlike SIGKILL, this frees its shared memory
            self.signal_server(copy, signal.SIGQUIT)
            self.signal_server(copy, signal.SIGCONT)
            wait_until(lambda: not self.server_processes(copy), f"{copy}'s server to end")
