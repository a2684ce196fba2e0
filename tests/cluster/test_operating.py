"""docs/operating.md, followed from top to bottom on separate hosts, under running jobs.

Each host has its own network namespace, /etc/hosts, and copies of the configuration and the key.
Here the test starts and stops the daemons; tests/package has systemd do it.
"""

import contextlib
import itertools
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import CALM, ROOT, Ledger, Namespaces, Sandbox, wait_until

pytestmark = pytest.mark.root

RMS = ["rm1", "rm2"]


class NamedHosts(Namespaces):
    """As on Debian, a host's own name stands for 127.0.1.1 there."""

    def __init__(self, directory):
        super().__init__()
        self.dir = directory
        self.names = {"host1": "host1", "host2": "host2"}
        self.files = {}

    def launcher(self, member):
        if member not in self.files:
            self.files[member] = self.dir / f"{member}.hosts"
            self._write(member)
        script = 'mount --bind "$0" /etc/hosts && exec "$@"'
        private = ["unshare", "--mount", "sh", "-c", script, self.files[member]]
        return [*super().launcher(member), *private]

    def point(self, name, member):
        self.names[name] = member
        for reader in self.files:
            self._write(reader)

    def _write(self, reader):
        lines = (
            f"{'127.0.1.1' if member == reader else self.reserve(member).host} {name}\n"
            for name, member in self.names.items()
        )
        self.files[reader].write_text("".join(lines))


class Site(Sandbox):
    """The operator works on host1, and a user with a token on "desk"."""

    def __init__(self, network):
        super().__init__()
        self.network = network
        self.ledger = Ledger(self.dir)
        self.hosts = []
        self.nodes = []
        self.labels = []  # of every job that is to run
        self.token = ""
        for host in ("host1", "host2", "desk"):
            self.add_host(host)

    def add_host(self, host):
        (self.dir / host).mkdir()
        self.hosts.append(host)

    def file(self, host, name="minirm.conf"):
        return self.dir / host / name

    def edit(self, old, new):
        text = self.file("host1").read_text()
        assert old in text
        self.file("host1").write_text(text.replace(old, str(new)))

    def copy_files(self):
        for host in self.hosts[1:]:
            shutil.copy(self.file("host1"), self.file(host))
            if host != "desk":
                shutil.copy(self.file("host1", "cluster.key"), self.file(host, "cluster.key"))

    def command(self, host, program, *args):
        return [*self.network.launcher(host), program, "--config", self.file(host), *args]

    def operator(self, *args, **options):
        return self.execute(*self.command("host1", "minirm", *args), **options).stdout

    def user(self, *args, **options):
        command = self.command("desk", "minirm", *args)
        return self.execute(*command, env={"MINIRM_TOKEN": self.token}, **options).stdout

    def new_token(self):
        self.token = self.operator("token", "create", "--user", "alice", "--role", "submit").strip()

    def enable_rm(self, rm, host):
        self.daemon(rm, *self.command(host, "minirmd", "--id", rm))
        self.start(rm)

    def enable_node(self, node):
        self.add_host(node)
        self.copy_files()
        self.daemon(node, *self.command(node, "minirm-node", "--name", node))
        self.nodes.append(node)
        self.start(node)

    def start(self, *names):
        """Like systemctl, this returns once they are ready."""
        for name in names:
            ready = "listens on" if name in RMS else "starts in"
            earlier = self[name].log().count(ready)
            self[name].start()
            self[name].wait_for_log(ready, earlier + 1)

    def stop(self, *names):
        for name in names:
            self[name].stop()

    def restart(self, *names):
        self.stop(*names)
        self.start(*names)

    def wait_until_well(self):
        def well():
            self.assert_sound()
            checks = json.loads(self.operator("check", "--json", status=None))
            return all(check["ok"] for check in checks)

        def nodes():
            return {
                node["name"]: node["state"] for node in json.loads(self.user("nodes", "--json"))
            }

        wait_until(well, "minirm check to find nothing wrong")
        wait_until(lambda: nodes() == dict.fromkeys(self.nodes, "UP"), "every node to be up")

    def task(self, label, **options):
        self.labels.append(label)
        return ["--scratch", "--", *self.ledger.task(label, **options)]

    def state(self, job):
        return json.loads(self.user("status", job, "--json"))["state"]

    @contextlib.contextmanager
    def in_use(self):
        """The user runs one job after another meanwhile, and must see no error."""
        enough = threading.Event()

        def work():
            for last in (enough.wait(0.1) for _ in itertools.count()):
                label = f"short{len(self.labels)}"
                assert self.user("run", *self.task(label, then="echo $1")) == f"{label}\n"
                if last:
                    return

        with ThreadPoolExecutor() as thread:
            worker = thread.submit(work)
            try:
                yield
            finally:
                enough.set()
            worker.result()


def set_up(site, zookeeper):
    shutil.copy(ROOT / "deploy/minirm.conf", site.file("host1"))
    site.edit("zk1:2181,zk2:2181,zk3:2181", zookeeper.servers)
    site.edit("; yarn = 127.0.0.1:8032", "yarn = host1:8032")
    site.edit("run-as = minirm-job", "run-as = nobody\nwork-dir = work\nvcores = 3")
    for name, value in CALM.items():
        section, key = name.split(".")
        site.edit(f"\n[{section}]\n", f"\n[{section}]\n{key} = {value}\n")
    site.operator("key", "create", site.file("host1", "cluster.key"))
    assert "minirm ha format" in site.operator("check", status=1)
    site.operator("ha", "format")
    site.copy_files()
    site.enable_node("node1")
    site.enable_rm("rm1", "host1")
    site.enable_rm("rm2", "host2")
    site.enable_node("node2")
    site.enable_node("node3")
    site.new_token()
    site.wait_until_well()
    assert site.user("run", "--scratch", "--", "id", "-un") == "nobody\n"
    listening = site.execute(*site.network.launcher("host1"), "ss", "-ltn").stdout.split()
    assert {"0.0.0.0:8130", "127.0.1.1:8032"} <= set(listening), "only the keyed port is widened"


def start_long_jobs(site, gate):
    """Fills more than two nodes. A task that got a signal would not reach its last word."""
    labels = [f"{gate}{number}" for number in range(7)]
    jobs = {
        label: int(site.user("submit", *site.task(label, gate=gate, then="echo $1")))
        for label in labels
    }
    assert len({site.ledger.wait_for(label)[0].node for label in labels}) == 3
    return jobs


def add_a_node(site):
    site.enable_node("node4")
    site.wait_until_well()
    assert site.user("run", "--scratch", "--vcores", 3, "printenv", "MINIRM_NODE") == "node4\n"


def remove_a_node(site):
    site.operator("drain", "--wait", "node4")
    site.stop(site.nodes.pop())
    site.operator("nodes", "remove", "node4")


def restart_every_daemon(site, zookeeper):
    site.operator("ha", "failover", "rm1")
    site.restart("rm2")
    site.operator("ha", "failover", "rm2")
    site.restart("rm1")
    site.restart(*site.nodes)
    for server in zookeeper.names:
        zookeeper.kill(server)
        if server == "zk2":  # its disk is lost
            zookeeper.leader()
            zookeeper.wipe(server)
        zookeeper.start(server)


def move_an_rm_with_its_name(site):
    site.stop("rm2")
    site.add_host("spare")
    site.copy_files()
    site.network.point("host2", "spare")
    site.enable_rm("rm2", "spare")
    with site.in_use():
        site.operator("ha", "failover", "rm2")


def move_an_rm_to_a_new_address(site):
    site.operator("ha", "failover", "rm1")
    site.stop("rm2")
    site.add_host("host3")
    new = f"{site.network.reserve('host3').host}:8130"
    site.edit("host2:8130", new)
    site.copy_files()
    site.enable_rm("rm2", "host3")
    site.restart(*site.nodes)
    with site.in_use():
        site.operator("ha", "failover", "rm2")
        site.restart("rm1")
    assert f"at {new}" in site.operator("check", status=None)


def replace_the_key(site):
    site.stop(*RMS)
    site.operator("key", "replace")
    site.copy_files()
    site.start(*RMS)
    site.restart(*site.nodes)
    site.user("list", status=2)
    site.new_token()


def restore_a_backup(site, finished):
    running = start_long_jobs(site, "late")
    site.operator("ha", "backup", "minirm.backup")
    unsaved = int(site.user("submit", *site.task("unsaved")))
    site.user("wait", unsaved)

    site.stop(*RMS)
    site.operator("ha", "restore", "minirm.backup", "--confirm", "demo")
    site.start(*RMS)
    site.new_token()
    site.wait_until_well()

    assert {site.state(job) for job in finished.values()} == {"SUCCEEDED"}
    assert {site.state(job) for job in running.values()} == {"FAILED"}
    site.user("status", unsaved, status=1)
    assert site.process_names().count("flock") == len(running)
    site.ledger.open("late")
    again = int(site.user("rerun", running["late0"]))
    assert again > unsaved + 1_000_000
    site.user("wait", again)
    site.labels.append("late0")


def test_the_guide_can_be_followed_and_no_task_notices(cleanup, make_zookeeper, tmp_path):
    network = cleanup.enter_context(contextlib.closing(NamedHosts(tmp_path)))
    zookeeper = make_zookeeper(3, network=network)
    site = cleanup.enter_context(Site(network))
    set_up(site, zookeeper)
    jobs = start_long_jobs(site, "long")

    with site.in_use():
        add_a_node(site)
        restart_every_daemon(site, zookeeper)
        remove_a_node(site)
    for change in (move_an_rm_with_its_name, move_an_rm_to_a_new_address, replace_the_key):
        site.wait_until_well()
        change(site)
    site.wait_until_well()

    assert {site.state(job) for job in jobs.values()} == {"RUNNING"}
    site.ledger.open("long")
    site.user("wait", "--all")
    assert [site.user("logs", job) for job in jobs.values()] == [f"{label}\n" for label in jobs]

    restore_a_backup(site, jobs)
    site.ledger.assert_ran_once(site.labels)
    site.stop(*site.nodes, *RMS)
