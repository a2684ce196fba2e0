"""Slurm: a primary and a backup controller and a node, if it is installed and we are root.

Its controllers tell each other apart by host name, share one port number, and like srun listen on
every address. So it all runs in a network namespace that has only loopback.
"""

import contextlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from harness import Sandbox, wait_until

from .. import timed
from .system import System

HOSTS = {"primary": "127.0.0.2", "backup": "127.0.0.3", "worker": "127.0.0.1"}
FLOOD_THREADS = 4

_SETTINGS = """ClusterName=bench
SlurmctldHost=primary
SlurmctldHost=backup
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={dir}/munge.socket
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
MailProg=/bin/true
StateSaveLocation={dir}/state
SlurmdSpoolDir={dir}/spool
SlurmctldPidFile=/proc/self/cwd/slurmctld.pid
SlurmdPidFile={dir}/slurmd.pid
SlurmdParameters=config_overrides
NodeName=worker CPUs=4
PartitionName=all Nodes=worker Default=YES
"""
# With no address but 127.0.0.1, getaddrinfo() tells Slurm that there is no IPv4.
_NAMESPACE = """ip link set lo up && ip address add 127.0.0.2/8 dev lo &&
mount --bind {dir}/hosts /etc/hosts && hostname worker && echo ready && exec sleep infinity"""


def is_installed() -> bool:
    return os.geteuid() == 0 and all(map(shutil.which, ("slurmctld", "slurmd", "srun", "munged")))


class Slurm(System):
    def __init__(self, box: Sandbox) -> None:
        self.box = box
        hosts = {"localhost": "127.0.0.1", **HOSTS}
        (box.dir / "hosts").write_text("".join(f"{ip} {name}\n" for name, ip in hosts.items()))
        (box.dir / "slurm.conf").write_text(_SETTINGS.format(dir=box.dir))
        (box.dir / "spool").mkdir()
        box.env["SLURM_CONF"] = str(box.dir / "slurm.conf")
        script = _NAMESPACE.format(dir=box.dir)
        holder = box.daemon("namespace", "unshare", "--net", "--mount", "--uts", "sh", "-c", script)
        holder.start()
        holder.wait_for_log("ready")
        self._inside = ["nsenter", f"--target={holder.pid}", "--net", "--mount", "--uts", "--wd"]
        self._start_munge()
        for name in ("primary", "backup"):
            # Each needs a pid file of its own, and with -D stays in its directory.
            run = f"mkdir -p {name} && cd {name} && hostname {name} && exec slurmctld -D"
            box.daemon(name, *self._inside, "unshare", "--uts", "sh", "-c", run).start()
        box.daemon("worker", *self._inside, "slurmd", "-D").start()

    def _start_munge(self) -> None:
        base = self.box.dir / "munge"
        self.box.execute("mungekey", "--create", f"--keyfile={base}.key")
        files = [f"--{kind}-file={base}.{kind}" for kind in ("key", "pid", "seed")]
        munged = ["munged", "--foreground", "--force", f"--socket={base}.socket", *files]
        self.box.daemon("munged", *self._inside, *munged).start()
        wait_until(base.with_suffix(".socket").exists, "munged")

    def _try(self, *words: object) -> subprocess.CompletedProcess[str]:
        return self.box.execute(*self._inside, *words, status=None, timeout=400)

    def settle(self) -> str:
        wait_until(lambda: self._try("scontrol", "ping").stdout.count("is UP") == 2, "controllers")
        wait_until(lambda: "idle" in self._try("sinfo").stdout, "the node")
        return "primary"

    def submit(self, command: Sequence[str] | None = None, avoid: str = "") -> str:
        words = ["--wrap", shlex.join(command)] if command else ["--hold", "--wrap", "true"]
        sbatch = ["sbatch", "--parsable", "--output=/dev/null", *words]
        return wait_until(lambda: self._try(*sbatch).stdout.strip(), "sbatch", timeout=400)

    def knows(self, job: str) -> bool:
        return self._try("scontrol", "show", "job", job).returncode == 0

    def flood(self, count: int) -> float:
        """Acknowledged, which for Slurm is not yet stored."""
        with ThreadPoolExecutor(FLOOD_THREADS) as threads:
            ms = timed(lambda: list(threads.map(lambda _: self.submit(), range(count))))
        return count / ms * 1000

    def time_whole_command(self) -> float:
        """Less what entering the namespace costs."""
        entering = timed(self.box.execute, *self._inside, "/bin/true")
        bare = timed(self.box.execute, "/bin/true")
        return timed(self.box.execute, *self._inside, "srun", "/bin/true") - (entering - bare)


@contextlib.contextmanager
def slurm() -> Iterator[Slurm]:
    with Sandbox() as box:
        yield Slurm(box)
