"""minirm cluster."""

import contextlib
import json
import secrets
import shutil
import signal
import socket
import subprocess

import psutil
import pytest

from harness import CALM, DEADLINE, Ledger, Network, wait_until


class Local:
    """The local cluster of a sandbox, in a directory with an awkward name."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.dir = sandbox.dir / "my clüster\\;#"
        self.settings = dict(CALM)
        sandbox.env["MINIRM_CONFIG"] = str(self.dir / "minirm.conf")

    def run(self, *args, **options):
        return self.sandbox.execute("minirm", *args, **options)

    def json(self, *args):
        return json.loads(self.run(*args, "--json").stdout)

    def up_arguments(self, *args):
        sets = [f"--set={key}={value}" for key, value in self.settings.items()]
        return ["cluster", "up", "--dir", self.dir, *sets, *args]

    def up(self, *args, **options):
        return self.run(*self.up_arguments(*args), **options)

    def pids(self):
        return {each["name"]: each["pid"] for each in self.json("cluster", "ps") if each["running"]}

    def assert_no_process(self):
        assert [process.cmdline() for process in self.sandbox.processes()] == []


@pytest.fixture
def private(sandbox):
    return Local(sandbox)


@pytest.fixture
def local(private, zookeeper):
    """On the shared ZooKeeper, which spares the start of a JVM."""
    private.settings["zookeeper.servers"] = zookeeper.servers
    private.settings["cluster.id"] = f"local-{secrets.token_hex(4)}"
    return private


def test_a_cluster_comes_back_with_its_jobs_but_not_over_wiped_data(private):
    private.up()
    assert list(private.pids()) == ["zk1", "rm1", "rm2", "node1", "node2"]
    listening = [
        connection.laddr.ip
        for pid in private.pids().values()
        for connection in psutil.Process(pid).connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert set(listening) == {"127.0.0.1"}
    assert private.run("run", "--", "echo", "hello").stdout == "hello\n"

    for name in private.pids():
        private.run("cluster", "kill", name)
    private.up()
    assert private.run("logs", 1).stdout == "hello\n"

    private.run("cluster", "down")
    private.assert_no_process()
    shutil.rmtree(private.dir / "zk1")
    assert "minirm ha format" in private.up(status=1).stderr
    private.assert_no_process()

    private.run("cluster", "start", "zk1")
    private.run("ha", "format")
    private.up()
    assert private.json("list") == []


def test_an_ensemble_outlives_one_of_its_servers(private):
    private.up("--zk-servers", 3, "--nodes", 1)
    private.run("cluster", "kill", "zk3")
    private.run("run", "--", "true")
    private.run("cluster", "start", "zk3")
    assert list(private.pids()) == ["zk1", "zk2", "zk3", "rm1", "rm2", "node1"]


def test_up_starts_only_what_is_missing(local):
    local.up()
    before = local.pids()
    assert list(before) == ["rm1", "rm2", "node1", "node2"]
    local.run("cluster", "kill", "node1")
    local.run("cluster", "freeze", "node2")
    local.up("--nodes", 3)
    after = local.pids()
    assert [name for name in after if after[name] != before.get(name)] == ["node1", "node3"]
    assert {member["state"] for member in local.json("cluster", "ps")} == {"running"}
    assert "has --nodes 3" in local.up("--nodes", 1, status=2).stderr


def test_a_later_setting_takes_effect_under_a_running_task(local):
    ledger = Ledger(local.sandbox.dir)
    local.up("--nodes", 1)
    local.run("submit", "--", *ledger.task("a", gate="go"))
    ledger.wait_for("a")
    local.up("--set", "node.vcores=7", "--set", "queue.night.shift.weight=2")
    assert [node["vcores"] for node in local.json("nodes")] == [7]
    local.run("run", "--queue", "night.shift", "--", "true")
    ledger.open("go")
    local.run("wait", "--all")
    ledger.assert_ran_once(["a"])


def test_active_names_the_active(local):
    local.up("--nodes", 0)
    old = local.json("ha", "status")["active"]
    pid = local.pids()[old]
    assert local.json("cluster", "kill", "active")["name"] == old
    with contextlib.suppress(psutil.NoSuchProcess):
        assert psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    assert "not running" in local.run("cluster", "freeze", old, status=1).stderr

    new = local.json("cluster", "freeze", "active")["name"]
    process = psutil.Process(local.pids()[new])
    assert new != old
    assert process.status() == psutil.STATUS_STOPPED
    local.run("cluster", "thaw", new)
    assert process.status() != psutil.STATUS_STOPPED

    local.run("cluster", "start", old)
    assert {rm["state"] for rm in local.json("ha", "status")["rms"]} == {"active", "standby"}
    assert "it has rm1, rm2" in local.run("cluster", "kill", "rm7", status=2).stderr


def test_with_manual_failover_up_appoints_an_active(local):
    local.up("--set", "ha.automatic-failover=false")
    local.run("run", "--", "true")


def test_down_ends_frozen_members_and_stubborn_tasks_of_dead_agents(local):
    local.up("--set", "node.vcores=1", "--set", "node.kill-grace=1h")
    stubborn = "trap '' TERM; setsid sleep 1000 & touch started.$MINIRM_NODE; sleep 1000"
    local.run("submit", "--tasks", 2, "--", "sh", "-c", stubborn)
    wait_until(lambda: len(list(local.sandbox.dir.glob("started.*"))) == 2, "both tasks to start")
    local.run("cluster", "kill", "node1")
    local.run("cluster", "freeze", "node2")
    local.run("cluster", "freeze", "active")
    (local.dir / "minirm.conf").write_text("broken since")
    local.run("cluster", "down")
    local.assert_no_process()
    local.run("cluster", "down")


def test_members_keep_none_of_the_callers_descriptors(local):
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            local.up(pass_fds=[theirs.fileno()], stdin=theirs)
        ours.settimeout(DEADLINE)
        assert ours.recv(1) == b""


def test_a_stranger_with_a_members_old_id_is_left_alone(local):
    local.up("--rms", 1, "--nodes", 0)
    record = local.dir / "members/rm1"
    pid = local.pids()["rm1"]
    local.run("cluster", "kill", "rm1")
    stranger = local.sandbox.spawn("sleep", 1000)
    record.write_text(record.read_text().replace(f"pid={pid} ", f"pid={stranger.pid} "))
    assert local.pids() == {}
    local.run("cluster", "kill", "rm1")
    local.run("cluster", "down")
    assert stranger.poll() is None


def test_two_ups_at_once_make_one_cluster(local):
    both = [local.sandbox.spawn("minirm", *local.up_arguments()) for _ in range(2)]
    assert [each.wait(DEADLINE) for each in both] == [0, 0]
    assert [process.name() for process in local.sandbox.processes()].count("minirmd") == 2


def test_a_member_that_cannot_start_is_quoted_and_leaves_no_process(local):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        (line,) = local.up(f"--set=rm.rm2.address={address}", status=2).stderr.splitlines()
    assert "rm2 did not start" in line
    assert address in line
    local.assert_no_process()
    assert "no-such-user" in local.up("--set=node.run-as=no-such-user", status=2).stderr
    local.assert_no_process()


def test_an_unreachable_zookeeper_is_named(private, cleanup):
    nobody = cleanup.enter_context(contextlib.closing(Network())).reserve()
    result = private.up(f"--set=zookeeper.servers={nobody}", "--patience=300ms", status=1)
    assert str(nobody) in result.stderr
    private.assert_no_process()


def test_anothers_store_is_not_taken_over(local):
    local.up("--rms", 1, "--nodes", 0)
    assert "cluster.id" in local.up("--dir", local.sandbox.dir / "second", status=2).stderr


def test_ctrl_c_leaves_no_process(local):
    never_ready = local.up_arguments("--set", "ha.health-command=false")
    up = local.sandbox.spawn("minirm", *never_ready, stderr=subprocess.PIPE)
    wait_until((local.dir / "rm2.log").exists, "the RMs to start")
    up.send_signal(signal.SIGINT)
    assert "interrupted" in up.communicate(timeout=DEADLINE)[1]
    assert up.returncode == 128 + signal.SIGINT
    local.assert_no_process()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--set=node.vcore=2", "did you mean 'vcores'?"),
        ("--set=node.lost-after=soon", "not a duration"),
        ("--set=vcores=2", "SECTION.KEY=VALUE"),
        ("--set=cluster.id=a\n[node]", "on one line"),
        ("--rms=0", "--rms: '0' is not a whole number from 1 to 9"),
    ],
)
def test_a_bad_option_makes_no_cluster(private, option, message):
    assert message in private.up(option, status=2).stderr
    assert not (private.dir / "minirm.conf").exists()
    private.assert_no_process()


def test_somebody_elses_configuration_is_left_alone(private):
    private.dir.mkdir()
    (private.dir / "minirm.conf").write_text("; ours\n")
    assert "was not written by" in private.up(status=2).stderr
    assert "no local cluster" in private.run("cluster", "down", status=2).stderr
    assert [path.read_text() for path in private.dir.iterdir()] == ["; ours\n"]
