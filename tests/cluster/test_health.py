"""ha.health-command, `ha check-health` and `minirm check`."""

import psutil
import pytest

from harness import holds_for, wait_until

# An RM is sick while a file bears its name, and hangs while another does.
CHECK = (
    'cd "$TEST_SANDBOX"; if [ -e "$MINIRM_RM_ID.hang" ]; then '
    'timeout 600 sleep 600 & echo $! >"$MINIRM_RM_ID.child"; wait; fi; '
    '! cat "$MINIRM_RM_ID.sick" 2>/dev/null'
)
SETTINGS = {"ha.health-command": CHECK, "ha.health-interval": "50ms", "ha.suspect-after": "2s"}


def sicken(cluster, rm):
    (cluster.dir / f"{rm}.sick").write_text("disk \x1b[2Jfull\n")


def cure(cluster, rm):
    (cluster.dir / f"{rm}.sick").unlink()


def test_a_sick_active_gives_up_the_lead_and_stays_out_until_it_is_well(make_cluster):
    cluster = make_cluster(settings=SETTINGS)
    job = cluster.submit(*cluster.ledger.task("a", gate="go"))
    sick = cluster.active()
    cluster.run("ha", "check-health", sick)
    sicken(cluster, sick)
    well = cluster.active(other_than=sick)
    cluster.wait_role(sick, "unhealthy")
    assert cluster.json("ha", "history")[-1]["cause"] == "unhealthy"

    complaint = cluster.run("ha", "check-health", sick, status=1).stderr
    assert "exited with status 1: disk" in complaint
    assert "\x1b" not in complaint + cluster.log(sick) + cluster.run("ha", "status").stdout
    assert "health-command" in cluster.run("ha", "failover", sick, status=1).stderr

    cluster.stop(well)
    holds_for(1, lambda: cluster.ha_status()["active"] is None, "the sick RM stays out")
    cure(cluster, sick)
    assert cluster.active() == sick
    cluster.ledger.open("go")
    cluster.run("wait", job)
    cluster.ledger.assert_ran_once(["a"])


def test_a_sick_active_serves_until_a_healthy_rm_can_take_over(make_cluster):
    cluster = make_cluster(nodes=0, settings=SETTINGS)
    active, epoch = cluster.active(), cluster.epoch()
    [standby] = cluster.standbys()
    sicken(cluster, standby)
    cluster.wait_role(standby, "unhealthy")
    sicken(cluster, active)
    cluster[active].wait_for_log("unhealthy")

    holds_for(1.5, lambda: cluster.submit("true") and cluster.epoch() == epoch, "it serves")
    cluster.run("ha", "check-health", active, status=1)
    cure(cluster, standby)
    assert cluster.active(other_than=active) == standby


def test_a_sick_rm_never_wins_at_its_start(make_cluster):
    cluster = make_cluster(nodes=0, settings=SETTINGS, start=False)
    sicken(cluster, "rm1")
    cluster.start("rm1")
    cluster["rm1"].wait_for_log("unhealthy")
    cluster.start("rm2")
    assert [each["to"] for each in cluster.json("ha", "history")] == ["rm2"]


def test_a_hung_check_times_out_and_leaves_no_process(make_cluster):
    cluster = make_cluster(rms=1, nodes=0, settings=SETTINGS | {"ha.health-timeout": "1s"})
    note = cluster.dir / "rm1.child"
    (cluster.dir / "rm1.hang").touch()
    child = psutil.Process(int(wait_until(lambda: note.exists() and note.read_text())))
    cluster.submit("true")

    cluster["rm1"].wait_for_log("timed out after 1s")
    wait_until(lambda: has_ended(child), "the check's child to end")


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def findings(cluster, *args, status):
    report = cluster.json("check", *args, status=status)
    return {each["check"]: each["detail"] for each in report if not each["ok"]}


def test_check_passes_a_sound_cluster_and_names_a_missing_rm(make_cluster):
    cluster = make_cluster(nodes=0)
    assert findings(cluster, status=0) == {}
    [standby] = cluster.standbys()
    cluster.stop(standby)
    found = findings(cluster, status=1)
    assert set(found) == {standby, "failover"}
    assert f"minirmd --id {standby}" in found[standby]


@pytest.mark.parametrize(
    ("settings", "status", "check", "remedy"),
    [
        ({"ha.helth-command": "true"}, 2, "configuration", "health-command"),
        ({"cluster.key-file": "absent.key"}, 2, "key", "absent.key"),
        ({}, 1, "zookeeper", "format"),
    ],
)
def test_check_names_what_is_wrong(make_cluster, settings, status, check, remedy):
    cluster = make_cluster(nodes=0, start=False, format=False)
    cluster.configure("client", settings)
    assert remedy in findings(cluster, status=status)[check]


def test_check_gives_up_on_an_unreachable_zookeeper(make_cluster):
    cluster = make_cluster(nodes=0, start=False, format=False)
    nobody = cluster.network.reserve()
    cluster.configure("client", {"zookeeper.servers": nobody})
    assert str(nobody) in findings(cluster, "--patience", "300ms", status=1)["zookeeper"]
