"""What `meson install` puts in place, used from there."""

import os
import re
import socket
from pathlib import Path

import pytest

from harness import BUILD, DEADLINE, Sandbox, install_packages

PROGRAMS = {"minirm": 1, "minirmd": 8, "minirm-node": 8, "minirm-zkfc": 8}

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def prefix():
    with Sandbox() as box:
        box.execute("meson", "install", "--no-rebuild", "-C", BUILD, "--destdir", box.dir)
        yield next(box.dir.glob("**/bin/minirm")).parents[1]


def test_installed_programs_run_a_job_away_from_the_checkout(prefix, sandbox):
    minirm = prefix / "bin/minirm"
    bare = {"PATH": "/usr/bin:/bin"}
    sandbox.execute(minirm, "cluster", "up", env=bare)
    assert sandbox.execute(minirm, "run", "echo", "hello", env=bare).stdout == "hello\n"
    programs = {Path(process.exe()) for process in sandbox.processes()}
    assert {prefix / "bin/minirmd", prefix / "bin/minirm-node"} <= programs
    sandbox.execute(minirm, "cluster", "down", env=bare)


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_manual_page_has_every_option_and_command_of_help(prefix, sandbox, program):
    section = PROGRAMS[program]
    source = (prefix / f"share/man/man{section}/{program}.{section}").read_text()
    page = re.sub(r"\\f[BIR]|\\", "", source)
    text = sandbox.execute(prefix / "bin" / program, "--help").stdout
    terms = [line.split()[0] for line in text.splitlines() if line[:2] == "  " and line[2] != " "]
    assert "--config" in terms
    assert [term for term in terms if term not in page] == []


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("minirm su", "submit"),
        ("minirm --config f ha transition-to-a", "transition-to-active"),
        ("minirm submit --name x --ret", "--retries"),
        ("minirm submit -- ls --ret", ""),
    ],
)
def test_bash_completes_commands_and_options(prefix, sandbox, typed, offered):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _minirm; echo ${COMPREPLY[*]}'
    source = prefix / "share/bash-completion/completions/minirm"
    assert sandbox.execute("bash", "-c", script, source, *typed.split()).stdout.strip() == offered


def test_systemd_accepts_the_units(prefix, sandbox):
    install_packages("systemd", "man-db")
    units = []
    for unit in (prefix / "lib/systemd/system").iterdir():
        staged = unit.read_text().replace("ExecStart=/usr/local", f"ExecStart={prefix}")
        units.append(sandbox.dir / unit.name)
        units[-1].write_text(staged)
    assert len(units) == 3
    manuals = {"MANPATH": str(prefix / "share/man")}
    verdict = sandbox.execute("systemd-analyze", "verify", *units, env=manuals)
    assert "minirm" not in verdict.stdout + verdict.stderr


@pytest.mark.parametrize("member", ["rm1", "node1"])
def test_a_daemon_tells_its_service_manager_when_it_is_ready(make_cluster, member):
    cluster = make_cluster(start=False)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(os.fspath(cluster.dir / "notify"))
        manager.settimeout(DEADLINE)
        cluster[member].env["NOTIFY_SOCKET"] = manager.getsockname()
        cluster.start(member)
        assert manager.recv(100) == b"READY=1"
