"""Debian packages that only some tests and benchmarks need."""

import fcntl
import subprocess

from .sandbox import ROOT


def install_packages(*names: str) -> None:
    """Installs those that are missing. Tests that run in parallel take turns."""
    installer = ROOT / "deploy/install-packages"
    with installer.open() as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        subprocess.run([installer, *names], check=True)
