"""ha format, dump, backup and restore."""

import signal

import pytest

from harness import wait_until
from harness.election import OPEN_ACL


def stop_rms(cluster):
    for rm in [*cluster.standbys(), cluster.active()]:
        cluster.stop(rm)


def restart_rms(cluster):
    cluster.start(*cluster.rms)
    cluster.active()


def states(cluster):
    return {job["id"]: job["state"] for job in cluster.json("list")}


def test_restore_keeps_results_fails_unfinished_jobs_and_reuses_no_id(make_cluster):
    cluster = make_cluster(settings={"node.vcores": 1})
    done = cluster.submit("true", key="nightly")
    cluster.run("wait", done)
    running = cluster.submit(*cluster.ledger.task("running", gate="go"))
    queued = cluster.submit(*cluster.ledger.task("queued"), after=running)
    cluster.ledger.wait_for("running")
    assert cluster.json("ha", "backup", "saved")["jobs"] == 3
    later = cluster.submit("true", vcores=99)
    stop_rms(cluster)

    report = cluster.json("ha", "restore", "saved", "--confirm", cluster.id)
    assert (report["jobs"], report["jobs_failed"]) == (3, 2)
    restart_rms(cluster)
    cluster.ledger.open("go")
    assert states(cluster) == {done: "SUCCEEDED", running: "FAILED", queued: "FAILED"}
    assert "restored" in cluster.status(running)["reason"]
    assert [task["state"] for task in cluster.status(running)["tasks"]] == ["FAILED"]
    assert cluster.submit("true", key="nightly") == done
    assert cluster.submit("true") == report["next_job_id"] > later + 1_000_000

    cluster.run("wait", cluster.run("rerun", running).stdout.strip())
    assert [run.label for run in cluster.ledger.runs()] == ["running", "running"]
    assert [node["vcores_used"] for node in cluster.json("nodes")] == [0]


def test_restoring_twice_reuses_no_id_and_revives_no_token(make_cluster):
    cluster = make_cluster(rms=1, nodes=0)
    token = cluster.json("token", "create", "--user", "ann", "--role", "read")
    cluster.run("ha", "backup", "saved")
    cluster.run("token", "revoke", token["id"])
    ids = []
    for _ in range(2):
        stop_rms(cluster)
        assert "1 tokens" in cluster.run("ha", "restore", "saved", "--confirm", cluster.id).stderr
        restart_rms(cluster)
        ids.append(cluster.submit("true"))
    assert ids[1] > ids[0]
    assert cluster.json("token", "list") == []
    assert "token" in cluster.run("list", env={"MINIRM_TOKEN": token["token"]}, status=1).stderr


def test_a_store_is_replaced_only_when_confirmed_and_idle(make_cluster):
    cluster = make_cluster(rms=1, nodes=0)
    job = cluster.submit("true")
    cluster.run("ha", "backup", "saved")
    for command in (["format"], ["restore", "saved"]):
        assert f"--confirm {cluster.id}" in cluster.run("ha", *command, status=1).stderr
        assert "other" in cluster.run("ha", *command, "--confirm", "other", status=2).stderr
        assert "active" in cluster.run("ha", *command, "--confirm", cluster.id, status=1).stderr
    assert states(cluster) == {job: "PENDING"}

    stop_rms(cluster)
    cluster.run("ha", "format", "--confirm", cluster.id)
    restart_rms(cluster)
    assert states(cluster) == {}


def test_a_backup_moves_to_another_cluster_only_when_confirmed(make_cluster):
    old, new = make_cluster(rms=1, nodes=0), make_cluster(nodes=0, start=False, format=False)
    job = old.submit("true")
    old.run("ha", "backup", new.dir / "saved")
    assert old.id in new.run("ha", "restore", "saved", status=2).stderr
    new.run("ha", "restore", "saved", "--confirm", new.id, "--last-id", 7_000_000)
    restart_rms(new)
    assert states(new) == {job: "FAILED"}
    assert new.submit("true") > 8_000_000


def test_a_backup_is_private_and_replaces_only_a_backup(make_cluster):
    cluster = make_cluster(nodes=0, start=False)
    cluster.run("ha", "backup", "saved", umask=0)
    cluster.run("ha", "backup", "saved")
    assert (cluster.dir / "saved").stat().st_mode & 0o777 == 0o600

    key = (cluster.dir / "cluster.key").read_bytes()
    assert "not a backup" in cluster.run("ha", "backup", "cluster.key", status=2).stderr
    assert (cluster.dir / "cluster.key").read_bytes() == key
    assert "standard output" in cluster.run("ha", "backup", "-", status=2).stderr

    before = (cluster.dir / "saved").read_bytes()
    cluster.configure("client", {"zookeeper.servers": cluster.network.reserve()})
    cluster.run("ha", "backup", "saved", "--patience", "200ms", status=1)
    assert cluster.run("ha", "dump", "--json", "--patience", "200ms", status=1).stdout == ""
    interrupted = cluster.background("ha", "backup", "saved", "--patience", "1h")
    wait_until(lambda: list(cluster.dir.glob("saved.*")), "the backup to begin")
    interrupted.terminate()
    assert interrupted.wait() == -signal.SIGTERM
    assert [path.read_bytes() for path in cluster.dir.glob("saved*")] == [before]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:20] + b"?" + data[21:], "changed"),
        (lambda data: b"", "not a file from"),
    ],
)
def test_a_spoilt_backup_changes_nothing(make_cluster, spoil, cause):
    cluster = make_cluster(nodes=0, start=False)
    cluster.run("ha", "backup", "saved")
    before = cluster.json("ha", "dump")
    (cluster.dir / "saved").write_bytes(spoil((cluster.dir / "saved").read_bytes()))
    assert cause in cluster.run("ha", "restore", "saved", "--confirm", cluster.id, status=2).stderr
    assert cluster.json("ha", "dump") == before


def test_all_that_precedes_a_damaged_batch_can_be_recovered(make_cluster):
    cluster = make_cluster(rms=1, nodes=0, settings=OPEN_ACL)
    early = cluster.submit("true")
    cluster.run("ha", "backup", "whole")
    cluster.submit("true", name="in-the-damaged-batch")
    cluster.submit("true")
    stop_rms(cluster)
    with cluster.zookeeper.client() as client:
        journal = f"/rmstore/{cluster.id}/ZKRMStateRoot/RMAppRoot"
        batches = {
            name: client.get(f"{journal}/{name}")[0] for name in client.get_children(journal)
        }
        [name] = [name for name, data in batches.items() if b"in-the-damaged-batch" in data]
        client.set(f"{journal}/{name}", batches[name].replace(b"damaged", b"DAMAGED"))

    cluster.start("rm1")
    wait_until(lambda: "backup" in cluster.run("check", status=1).stdout, "the remedy to be named")
    whole = (cluster.dir / "whole").read_bytes()
    assert "left alone" in cluster.run("ha", "backup", "whole", status=1).stderr
    assert (cluster.dir / "whole").read_bytes() == whole
    assert "precedes the damage" in cluster.run("ha", "backup", "rescued", status=1).stderr
    assert "damaged" in cluster.run("ha", "restore", "rescued", "--confirm", cluster.id).stderr
    assert states(cluster) == {early: "FAILED"}


def test_dump_decodes_the_store_without_an_rm(cluster):
    job = cluster.submit("echo", "\x1b[2J", name="greeting")
    cluster.run("wait", job)
    stop_rms(cluster)

    dump = cluster.json("ha", "dump")
    assert f"/rmstore/{cluster.id}/ZKRMStateRoot/EpochNode" in [z["path"] for z in dump["znodes"]]
    records = {record["kind"]: record for record in dump["records"]}
    assert records["Job"]["id"] == job
    assert records["Job"]["value"]["spec"]["command"] == ["echo", "\x1b[2J"]
    assert records["Task"]["value"]["state"] == "SUCCEEDED"
    assert records["Node"]["name"] == "node1"
    text = cluster.run("ha", "dump").stdout
    assert "greeting" in text
    assert "\x1b" not in text
