"""Debian packages that only some tests and benchmarks need."""

import subprocess

from .sandbox import ROOT


def install_packages(*names: str) -> None:
    """Installs those that are missing."""
    subprocess.run([ROOT / "deploy/install-packages", *names], check=True)
