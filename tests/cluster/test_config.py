"""Every program finds its configuration, and says in one line what is wrong with it."""

import contextlib
import json
import os
import socket

import pytest

from harness import Network

COMMANDS = {
    "minirm": ["minirm", "list"],
    "minirmd": ["minirmd", "--id", "rm1"],
    "minirm-node": ["minirm-node"],
}
WITHOUT_RMS = "[cluster]\nid = demo\n[zookeeper]\nservers = 127.0.0.1:1\n"

every_program = pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
no_system_file = pytest.mark.skipif(
    os.path.exists("/etc/minirm"), reason="this machine has a configuration of its own"
)


def refusal(sandbox, *argv, status=2, **options):
    """The one line that a command fails with."""
    result = sandbox.execute(*argv, status=status, **options)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"{argv[0]}: ")
    return line


@pytest.mark.parametrize("program", COMMANDS)
def test_help_and_version_need_no_configuration(sandbox, program):
    assert "--config FILE" in sandbox.execute(program, "--help").stdout
    assert sandbox.execute(program, "--version").stdout.split()[0] == program


@every_program
def test_a_mistyped_option_names_the_real_one(sandbox, command):
    assert "did you mean '--config'?" in refusal(sandbox, *command, "--confg", "x")


@no_system_file
@every_program
def test_a_missing_configuration_says_how_to_get_one(sandbox, command):
    assert "minirm cluster up" in refusal(sandbox, *command)


@every_program
def test_a_mistake_is_named_with_file_and_line(sandbox, command):
    (sandbox.dir / "a.conf").write_text(WITHOUT_RMS + "sesion-timeout = 1s\n")
    line = refusal(sandbox, *command, "--config", "a.conf")
    assert "a.conf:5: unknown key 'sesion-timeout'" in line
    assert "did you mean 'session-timeout'?" in line


@every_program
def test_a_program_that_needs_rms_says_so(sandbox, command):
    (sandbox.dir / "a.conf").write_text(WITHOUT_RMS)
    assert "[rm.ID]" in refusal(sandbox, *command, "--config", "a.conf")


@no_system_file
def test_the_option_comes_before_the_variable_and_that_before_the_local_cluster(sandbox):
    local = sandbox.dir / "state/minirm/minirm.conf"
    local.parent.mkdir(parents=True)
    local.write_text("")
    variable = {"MINIRM_CONFIG": "variable.conf"}
    assert str(local) in refusal(sandbox, "minirm", "list")
    assert "variable.conf: No such file" in refusal(sandbox, "minirm", "list", env=variable)
    assert "option.conf" in refusal(sandbox, "minirm", "list", "--config=option.conf", env=variable)


def test_an_endless_file_is_refused(sandbox):
    assert "/dev/zero" in refusal(sandbox, "minirm", "list", "--config", "/dev/zero")


def test_an_unreachable_zookeeper_is_named(sandbox, cleanup):
    nobody = cleanup.enter_context(contextlib.closing(Network())).reserve()
    (sandbox.dir / "a.conf").write_text(f"[cluster]\nid = demo\n[zookeeper]\nservers = {nobody}\n")
    sandbox.execute("minirm", "key", "create", "cluster.key")
    command = ["minirm", "ha", "format", "--config", "a.conf", "--patience", "300ms"]
    assert str(nobody) in refusal(sandbox, *command, status=1)


def test_a_port_in_use_is_named(make_cluster):
    cluster = make_cluster(start=False, format=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        for key in ("address", "http"):
            config = cluster.configure("rm1", {f"rm.rm1.{key}": address})
            line = refusal(cluster, "minirmd", "--id", "rm1", "--config", config)
            assert address in line
            assert "in use" in line


def test_a_file_saved_on_windows_reaches_the_cluster_from_any_directory(cluster):
    lines = ["\t" + line.replace(" = ", "=") for line in cluster.config.read_text().splitlines()]
    shouted = [line.upper() if "[" in line else line + "  ; so" * ("=" in line) for line in lines]
    windows = cluster.dir / "windows.conf"
    windows.write_text("\n".join(shouted), encoding="utf-8-sig", newline="\r\n")
    status = json.loads(cluster.run("ha", "status", "--json", "--config", windows, cwd="/").stdout)
    assert status["active"].lower() == cluster.active()


def test_rms_whose_files_differ_in_case_know_each_other(make_cluster):
    cluster = make_cluster(nodes=0, start=False)
    config = cluster.dir / "rm2.conf"
    config.write_text(config.read_text().replace("[rm.rm1]", "[rm.RM1]"))
    for rm in cluster.rms:
        cluster.start(rm)
        cluster.wait_ready()
    cluster.run("ha", "failover", "rm2")
    cluster.run("ha", "failover", "rm1")
    assert "calls itself" not in cluster.log("rm2")
