"""Fresh Debian 12 systems, made by debootstrap from this machine's own apt sources.

Whatever is mounted in one is private to the command that runs there, and ends with it. So
removing its directory can reach nothing else.
"""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from harness import BUILD, install_packages, wait_until

RELEASE = "bookworm"
USER = "tester"
_ENVIRONMENT = ["PATH=/usr/local/bin:/usr/sbin:/usr/bin", "LANG=C.UTF-8", "HOME=/root"]


def _debian_sources(form: str, *fields: str) -> list[str]:
    query = ["apt-get", "indextargets", "--format", form, "Identifier: Packages", "Origin: Debian"]
    return sorted(set(subprocess.check_output([*query, *fields], text=True).splitlines()))


def bootstrap() -> Path:
    """The system that every Root is a copy of. It is kept for the next run."""
    base = BUILD / RELEASE
    if not base.exists():
        install_packages("debootstrap")
        mirrors = _debian_sources("$(REPO_URI)", f"Codename: {RELEASE}")
        assert mirrors, f"apt knows no source of Debian {RELEASE}; run apt-get update"
        draft = base.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        command = ["debootstrap", "--variant=minbase", "--include=sudo", RELEASE, str(draft)]
        subprocess.run(["unshare", "--mount", "--pid", "--fork", *command, mirrors[0]], check=True)
        draft.rename(base)
    return base


@contextlib.contextmanager
def _cgroup(name: str) -> Iterator[Callable[[], None]]:
    """A new cgroup in each hierarchy that systemd uses. Yields the way for a process to enter."""
    groups = [
        Path(mount.mountpoint, name)
        for mount in psutil.disk_partitions(all=True)
        if mount.fstype == "cgroup2" or "name=systemd" in mount.opts
    ]

    def enter() -> None:
        for group in groups:
            (group / "cgroup.procs").write_text("0")

    for group in groups:
        group.mkdir()
    try:
        yield enter
    finally:
        for group in groups:
            for directory, _, _ in os.walk(group, topdown=False):
                os.rmdir(directory)


class Root:
    """A minimal system with one user, who may use sudo."""

    def __init__(self, directory: Path) -> None:
        self.dir = directory
        subprocess.run(["cp", "-a", bootstrap(), directory], check=True)
        directory.chmod(0o755)
        # A jail in which each command ends with all that it started.
        self.launcher = ["unshare", "--pid", "--kill-child", "--mount-proc", f"--root={directory}"]
        self.launcher += ["sh", "-c", '/usr/bin/mount -t devpts devpts /dev/pts && exec "$@"', "sh"]

        sources = _debian_sources("deb $(REPO_URI) $(RELEASE) $(COMPONENT)")
        fetching = subprocess.check_output(["apt-config", "dump", "Acquire"], text=True)
        settings = [line for line in fetching.splitlines() if "IndexTargets" not in line]
        self.write("/etc/apt/sources.list", "\n".join(sources))
        self.write("/etc/apt/apt.conf.d/50fetching", "\n".join(settings))
        self.write("/etc/apt/apt.conf.d/50no-pty", 'Dpkg::Use-Pty "false";')
        self.write("/etc/dpkg/dpkg.cfg.d/throwaway", "force-unsafe-io")
        self.write(f"/etc/sudoers.d/{USER}", f"{USER} ALL=NOPASSWD: ALL")
        for name in ("/etc/hosts", "/etc/resolv.conf"):
            self.write(name, Path(name).read_text())
        subprocess.run(["useradd", "--root", directory, "-m", "-s", "/bin/bash", USER], check=True)

    def path(self, inside: str) -> Path:
        return self.dir / inside.lstrip("/")

    def write(self, inside: str, text: str) -> None:
        self.path(inside).write_text(text + "\n")

    def run(self, script: str, user: str = USER) -> str:
        """Runs a bash script in the user's home. Each of its commands must succeed."""
        login = ["env", "-i", *_ENVIRONMENT, "runuser", "--login", user, "--command"]
        shell = 'exec bash -euxo pipefail -c "$(cat)"'
        done = subprocess.run(
            [*self.launcher, *login, shell], input=script, stdout=subprocess.PIPE, text=True
        )
        print(done.stdout)
        assert done.returncode == 0
        return done.stdout

    @contextlib.contextmanager
    def booted(self, hostname: str) -> Iterator[None]:
        """Meanwhile systemd runs in it, with no network but loopback, and run() enters that."""
        install_packages("systemd-container")
        self.write("/etc/hostname", hostname)
        boot = ["systemd-nspawn", "--boot", f"--directory={self.dir}"]
        boot += ["--private-network", "--register=no", "--keep-unit", "--link-journal=no"]
        boot += ["--console=passive", "--quiet"]
        environment = os.environ | {"SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1"}
        with _cgroup(f"minirm-test-{os.getpid()}") as enter:
            container = psutil.Popen(
                boot, env=environment, preexec_fn=enter, stdout=subprocess.DEVNULL
            )
            jail = self.launcher
            try:
                (init,) = wait_until(
                    lambda: [child for child in container.children() if child.name() == "systemd"],
                    "systemd to start",
                )
                self.launcher = ["nsenter", "--all", f"--target={init.pid}"]
                self.run("until systemctl start multi-user.target; do sleep 0.2; done", "root")
                yield
            finally:
                self.launcher = jail
                container.terminate()
                container.wait()
