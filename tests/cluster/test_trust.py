"""The claims of docs/security.md about the key, ZooKeeper and tokens."""

import http.client
import json
import re
import socket
import subprocess

import psutil
import pytest
from kazoo.exceptions import NoAuthError

from harness import DEADLINE, ROOT, wait_until
from harness.election import OPEN_ACL
from harness.flood import field

ZKCLI = "/usr/share/zookeeper/bin/zkCli.sh"
UNPRIVILEGED = {"node.run-as": "nobody"}


class Holder:
    """Someone with a token, and a configuration file whose key does not exist."""

    def __init__(self, cluster, user, role, *options):
        self._cluster = cluster
        created = cluster.json("token", "create", "--user", user, "--role", role, *options)
        self.id, self.token = created["id"], created["token"]
        self.config = cluster.configure("client", {"cluster.key-file": "absent"}, f"{user}.conf")

    def run(self, *args, **options):
        env = {"MINIRM_TOKEN": self.token, "MINIRM_CONFIG": str(self.config)}
        return self._cluster.run(*args, env=env, **options)

    def submit(self, *args):
        return int(self.run("submit", "--scratch", *args).stdout)

    def is_refused(self, *args):
        result = self.run(*args, status=None)
        return result.returncode in (1, 2) and not result.stdout and result.stderr


def znodes(cluster):
    return cluster.json("ha", "dump")["znodes"]


def hadoop_call(address, method, request=b""):
    """The RM's answer to one call on its Hadoop port, undecoded."""

    def frame(*messages):
        body = b"".join(field(1, message)[1:] for message in messages)  # lengths, without tags
        return len(body).to_bytes(4) + body

    context_header, call_header = (
        field(1, 2) + field(2, 0) + field(3, n) + field(4, "") for n in (5, 0)
    )
    protocol = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB"
    call = frame(call_header, field(1, method) + field(2, protocol) + field(3, 1), request)
    with socket.create_connection(address, DEADLINE) as port, port.makefile("rb") as replies:
        port.sendall(b"hrpc\x09\0\0" + frame(context_header, b"") + call)
        return replies.read(int.from_bytes(replies.read(4)))


def test_every_test_that_the_page_names_exists():
    claims = re.findall(r"\. \| (`.*`) \|$", (ROOT / "docs/security.md").read_text(), re.MULTILINE)
    named = set(re.findall(r"\w+", " ".join(claims)))
    sources = "".join(
        path.read_text() for path in ROOT.glob("tests/**/*.[cp]*") if path.suffix in (".c", ".py")
    )
    assert len(named) > 25
    assert named <= set(re.findall(r"(?:def test_|START_TEST\()(\w+)", sources))


# The key


def test_a_new_key_is_private_random_and_never_replaces_a_file(sandbox):
    for name in ("a", "b"):
        sandbox.execute("minirm", "key", "create", name, umask=0)
    first = (sandbox.dir / "a").read_bytes()
    assert (sandbox.dir / "a").stat().st_mode & 0o777 == 0o600
    assert first != (sandbox.dir / "b").read_bytes()
    assert "exists" in sandbox.execute("minirm", "key", "create", "a", status=1).stderr
    assert (sandbox.dir / "a").read_bytes() == first


def test_a_key_that_others_can_read_is_refused_by_every_program(make_cluster):
    cluster = make_cluster(nodes=0, start=False)
    (cluster.dir / "cluster.key").chmod(0o640)
    for command in (
        ["minirm", "list"],
        ["minirm", "ha", "dump"],
        ["minirmd", "--id", "rm1"],
        ["minirm-node", "--work-dir", "work"],
    ):
        assert "chmod" in cluster.execute(*command, status=2).stderr


def test_a_wrong_key_is_named_and_gets_nothing(make_cluster):
    cluster = make_cluster(nodes=0)
    cluster.run("key", "create", "other.key")
    config = cluster.configure("client", {"cluster.key-file": "other.key"}, "other.conf")
    for command in (["list"], ["ha", "status"], ["ha", "failover"], ["ha", "backup", "loot"]):
        result = cluster.run(*command, "--config", config, status=2)
        assert "key" in result.stderr or "secret" in result.stderr
        assert result.stdout == ""
    assert not list(cluster.dir.glob("loot*"))
    checks = cluster.json("check", "--config", config, status=2)
    assert [each["check"] for each in checks if "wrong key" in each["detail"]] == cluster.rms


def test_only_the_rpc_port_is_open_by_default(cluster):
    def ports(member):
        sockets = psutil.Process(cluster[member].pid).connections("all")
        return [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]

    assert (ports("rm1"), ports("node1")) == ([cluster.addresses["rm1"]], [])


def test_the_ports_without_a_key_show_no_secret_and_change_nothing(make_cluster):
    cluster = make_cluster(rms=1, nodes=0, start=False)
    web, hadoop = cluster.network.reserve(), cluster.network.reserve()
    cluster.configure("rm1", {"rm.rm1.http": web, "rm.rm1.yarn": hadoop})
    cluster.start("rm1")
    cluster.submit("echo", "hunter2", env="PASSWORD=hunter2", name="visible")

    def ask(method, path):
        connection = http.client.HTTPConnection(*web, timeout=DEADLINE)
        connection.request(method, path)
        return connection.getresponse().read()

    for shown in (ask("GET", "/ws/v1/cluster/apps"), hadoop_call(hadoop, "getApplications")):
        assert (b"visible" in shown, b"hunter2" in shown) == (True, False)
    assert b"read-only" in ask("POST", "/ws/v1/cluster/apps")
    for method in ("submitApplication", "forceKillApplication"):
        assert b"yarn.allow" in hadoop_call(hadoop, method)


def test_replacing_the_key_keeps_jobs_and_shuts_the_old_key_out(cluster):
    job = cluster.submit(*cluster.ledger.task("a", gate="go"))
    cluster.ledger.wait_for("a")
    reader = Holder(cluster, "ann", "read")
    key, old = cluster.dir / "cluster.key", cluster.dir / "old.key"
    old.touch(0o600)
    old.write_bytes(key.read_bytes())
    assert "stop every RM" in cluster.run("key", "replace", status=1).stderr
    assert [path.read_bytes() for path in cluster.dir.glob("cluster.key*")] == [old.read_bytes()]

    for member in [*cluster.standbys(), cluster.active(), "node1"]:
        cluster.stop(member)
    cluster.run("key", "replace")
    assert key.read_bytes() != old.read_bytes()
    cluster.start(*cluster.rms, "node1")
    cluster.wait_ready()
    cluster.ledger.open("go")
    cluster.run("wait", job)
    cluster.ledger.assert_ran_once(["a"])

    config = cluster.configure("client", {"cluster.key-file": old}, "old.conf")
    cluster.run("list", "--config", config, status=2)
    cluster.run("ha", "dump", "--config", config, status=2)
    assert reader.is_refused("list")


def test_an_interrupted_replacement_of_the_key_can_be_finished(make_cluster):
    cluster = make_cluster(nodes=0, start=False)
    key = cluster.dir / "cluster.key"
    old = key.read_bytes()
    cluster.run("key", "replace")
    new = key.read_bytes()
    key.rename(cluster.dir / "cluster.key.new")
    key.touch(0o600)
    key.write_bytes(old)

    cluster.run("key", "replace")
    assert key.read_bytes() == new
    assert znodes(cluster)


# ZooKeeper


def test_zkcli_can_neither_read_nor_change_a_cluster(make_cluster):
    cluster = make_cluster(nodes=0)
    job, epoch = cluster.submit("echo", "top-secret"), cluster.epoch()
    root = f"/rmstore/{cluster.id}/ZKRMStateRoot"
    commands = [
        f"ls {root}/RMAppRoot",
        f"get {root}/RMVersionNode",
        f"set {root}/EpochNode 0",
        f"create {root}/RM_ZK_FENCING_LOCK",
        f"setAcl {root} world:anyone:rwcda",
        f"delete /yarn-leader-election/{cluster.id}/ActiveStandbyElectorLock",
    ]
    result = cluster.execute(
        *(ZKCLI, "-server", cluster.zookeeper.servers),
        input="\n".join([*commands, "quit\n"]),
        env={"CLIENT_JVMFLAGS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"},
        status=None,
    )
    assert (result.stdout + result.stderr).count("Insufficient permission") == len(commands)
    assert (cluster.status(job)["state"], cluster.epoch()) == ("PENDING", epoch)


def test_every_znode_is_closed_to_strangers(make_cluster):
    cluster = make_cluster(nodes=0)
    cluster.submit("true")
    found = [each for each in znodes(cluster) if cluster.id in each["path"]]
    assert len(found) >= 8
    with cluster.zookeeper.client() as stranger:
        for path in (each["path"] for each in found):
            for attempt in (stranger.get, stranger.get_children):
                with pytest.raises(NoAuthError):
                    attempt(path)
            with pytest.raises(NoAuthError):
                stranger.set(path, b"")


def test_the_open_acl_gives_yarns_root_acl_and_shows_no_secret(make_cluster):
    cluster = make_cluster(nodes=0, settings=OPEN_ACL)
    holder = Holder(cluster, "ann", "read")
    with cluster.zookeeper.client() as stranger:
        acl = stranger.get_acls(f"/rmstore/{cluster.id}/ZKRMStateRoot")[0]
        paths = [each["path"] for each in znodes(cluster)]
        stored = b"".join(stranger.get(path)[0] or b"" for path in paths)
    grants = {(each.id.scheme, frozenset(each.acl_list)) for each in acl}
    assert grants == {
        ("world", frozenset({"READ", "WRITE", "ADMIN"})),
        ("digest", frozenset({"CREATE", "DELETE"})),
    }
    assert holder.id.encode() in stored
    for secret in (holder.token[-64:], (cluster.dir / "cluster.key").read_text().strip()[-64:]):
        assert secret.encode() not in stored
        assert bytes.fromhex(secret) not in stored


def test_a_narrowed_acl_is_reported_until_the_key_is_replaced(make_cluster):
    cluster = make_cluster(rms=1, nodes=0, start=False, settings=OPEN_ACL)
    narrow = cluster.configure("client", {"zookeeper.acl": "world:anyone:r"}, "narrow.conf")

    def verdict(*options):
        checks = cluster.json("check", *options, status=1)  # as no RM runs
        return next(each for each in checks if each["check"] == "zookeeper")

    assert verdict()["ok"]
    assert "still grants world:anyone:rwcda" in verdict("--config", narrow)["detail"]
    cluster.run("key", "replace", "--config", narrow)
    assert verdict("--config", narrow)["ok"]
    with cluster.zookeeper.client() as stranger, pytest.raises(NoAuthError):
        stranger.set(f"/rmstore/{cluster.id}/ZKRMStateRoot/RMAppRoot", b"")


def test_two_clusters_share_an_ensemble_and_cannot_reach_each_other(make_cluster):
    ours, theirs = make_cluster(rms=1, nodes=0), make_cluster(rms=1, nodes=0)
    job = theirs.submit("true")
    assert ours.json("list") == []
    config = ours.configure("client", {"cluster.id": theirs.id}, "theirs.conf")
    ours.run("ha", "dump", "--config", config, status=2)
    theirs.stop("rm1")
    ours.run("ha", "format", "--confirm", theirs.id, "--config", config, status=2)
    theirs.start("rm1")
    assert theirs.status(job)["state"] == "PENDING"


# Tokens


def test_a_read_token_changes_nothing_and_sees_no_output_or_command(cluster):
    done = cluster.submit("echo", "hunter2", env="PASSWORD=hunter2")
    cluster.run("wait", done)
    waiting = cluster.submit("true", vcores=99)
    reader, epoch = Holder(cluster, "ann", "read"), cluster.epoch()

    for command in (["list"], ["nodes"], ["wait", done], ["ha", "status"], ["ha", "history"]):
        reader.run(*command)
    assert "hunter2" in cluster.run("status", done, "--json").stdout
    assert "hunter2" not in reader.run("status", done, "--json").stdout
    for command in (
        ["submit", "--", "true"],
        ["rerun", done],
        ["kill", waiting],
        ["logs", done],
        ["drain", "node1"],
        ["nodes", "remove", "node1"],
        ["ha", "failover"],
        ["ha", "transition-to-standby", cluster.active()],
        ["token", "create", "--user", "eve", "--role", "read"],
        ["token", "renew", reader.id],
        ["token", "revoke", reader.id],
        ["token", "list"],
    ):
        assert reader.is_refused(*command), command
    assert sorted(job["state"] for job in cluster.json("list")) == ["PENDING", "SUCCEEDED"]
    assert cluster.epoch() == epoch


@pytest.mark.root
def test_a_submit_token_manages_only_its_users_jobs(make_cluster):
    cluster = make_cluster(settings=UNPRIVILEGED)
    ann, bob = Holder(cluster, "ann", "submit"), Holder(cluster, "bob", "submit")
    options = ["--key", "k", "--copy-env", "--env", "PASSWORD=hunter2"]
    job = ann.submit(*options, "--", "sh", "-c", "env; exit 1")
    ann.run("wait", job, status=1)
    assert cluster.status(job)["user"] == "ann"
    output = ann.run("logs", job).stdout
    assert "hunter2" in output
    assert ann.token not in output + cluster.run("ha", "dump").stdout

    waiting = ann.submit("--vcores", 99, "--", "true")
    assert "exit 1" in ann.run("status", job, "--json").stdout
    assert "exit 1" not in bob.run("status", job, "--json").stdout
    for command in (["logs", job], ["rerun", job], ["kill", waiting], ["drain", "node1"]):
        assert bob.is_refused(*command), command
    assert bob.submit("--key", "k", "--", "true") != job
    ann.run("kill", waiting)


def test_a_claimed_user_name_gives_a_token_no_rights(make_cluster):
    cluster = make_cluster(rms=1, nodes=0)
    job = cluster.submit("true")
    namesake = Holder(cluster, cluster.status(job)["user"], "submit")
    assert namesake.is_refused("kill", job)


def test_no_submit_token_runs_a_job_where_it_could_read_the_key(make_cluster):
    cluster = make_cluster(rms=1, start=False)
    cluster.start("rm1")
    early = Holder(cluster, "ann", "submit")
    cluster.start("node1")
    cluster.wait_ready()

    late = cluster.run("token", "create", "--user", "bob", "--role", "submit", status=1)
    assert "node1" in late.stderr
    assert "run-as" in late.stderr
    early.run("submit", "--scratch", "--", *cluster.ledger.task("token"), status=None)
    cluster.run("run", "--", *cluster.ledger.task("key"))
    cluster.ledger.assert_ran_once(["key"])


def test_tokens_and_their_revocation_survive_failover(make_cluster):
    cluster = make_cluster(nodes=0)
    kept, revoked = Holder(cluster, "ann", "read"), Holder(cluster, "bob", "read")
    revoked.run("list")
    cluster.run("token", "revoke", revoked.id)
    assert revoked.is_refused("list")
    cluster.kill(cluster.active())

    kept.run("list")
    assert "token" in revoked.is_refused("list")
    assert revoked.is_refused("ha", "status")
    listed = cluster.run("token", "list", "--json").stdout
    assert [each["id"] for each in json.loads(listed)] == [kept.id]
    assert kept.token not in listed
    for command in ("renew", "revoke"):
        assert "no token" in cluster.run("token", command, revoked.id, status=1).stderr


def test_revocation_ends_a_connection_that_is_already_open(make_cluster):
    cluster = make_cluster(rms=1, nodes=0)
    holder = Holder(cluster, "ann", "submit")
    env = {"MINIRM_TOKEN": holder.token}
    stream = cluster.background("submit", "--file", "-", env=env, stdin=subprocess.PIPE)
    print('{"command": ["true"]}', file=stream.stdin, flush=True)
    assert stream.stdout.readline() == "1\n"
    cluster.run("token", "revoke", holder.id)
    assert "token" in stream.communicate('{"command": ["true"]}\n')[1]
    assert len(cluster.json("list")) == 1


def test_a_token_expires_until_it_is_renewed(make_cluster):
    cluster = make_cluster(rms=1, nodes=0)
    holder = Holder(cluster, "ann", "read", "--ttl", "200ms")
    assert "expired" in wait_until(lambda: holder.is_refused("list"), "the token to expire")
    assert cluster.json("token", "list")[0]["expired"]
    cluster.run("token", "renew", holder.id, "--ttl", "1h")
    holder.run("list")


def test_a_token_cannot_be_turned_into_another(make_cluster):
    cluster = make_cluster(rms=1, nodes=0)
    reader, submitter = Holder(cluster, "ann", "read"), Holder(cluster, "bob", "submit")
    assert reader.id in reader.token
    reader.token = reader.token.replace(reader.id, submitter.id)
    assert reader.is_refused("list")


def test_bad_token_requests_name_the_cause(make_cluster):
    cluster = make_cluster(rms=1, nodes=0)
    for options, cause in (
        ([], "--user"),
        (["--user", "ann", "--role", "admin"], "--role"),
        (["--user", "a\nb", "--role", "read"], "user"),
        (["--user", "ann", "--role", "read", "--ttl", "36500d"], "3650d"),
    ):
        assert cause in cluster.run("token", "create", *options, status=2).stderr
    assert "hexadecimal" in cluster.run("token", "revoke", "x" * 2000, status=2).stderr
    assert cluster.json("token", "list") == []
