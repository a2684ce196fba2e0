"""Debian packages that only some tests and benchmarks need."""

import fcntl
import re
import subprocess
import tempfile
from pathlib import Path

from .sandbox import ROOT

_INSTALLER = ROOT / "deploy/install-packages"


def install_packages(*names: str) -> None:
    """Installs those that are missing."""
    subprocess.run([_INSTALLER, *names], check=True)


def unpack_packages(*names: str) -> Path:
    """For those that would start a service if they were installed. Installs only the libraries
    that they need, and returns the directory that stands for / to their files."""
    root = ROOT / "build-packages" / "+".join(names)
    root.parent.mkdir(exist_ok=True)
    with (root.parent / f"{root.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
                subprocess.run([_INSTALLER, "--download", *names], cwd=scratch, check=True)
                for deb in list(Path(scratch).glob("*.deb")):
                    needs = subprocess.check_output(["dpkg-deb", "-f", deb, "Depends"], text=True)
                    install_packages(*re.findall(r"(?:^|, )(lib(?!js-)[^\s,]+)", needs))
                    subprocess.run(["dpkg-deb", "-x", deb, f"{scratch}/root"], check=True)
                Path(scratch, "root").rename(root)
    return root
