"""minirm-zkfc and the scripts of deploy/zkfc, with real servers and a client that keeps writing."""

import signal

import pytest

from harness import DEADLINE, holds_for, wait_until
from harness.services import PostgresPair, RedisPair
from harness.sidecars import SHORT_SESSION


@pytest.fixture(params=[RedisPair, PostgresPair], ids=["redis", "postgresql"])
def pair(request, zookeeper, cleanup):
    return cleanup.enter_context(
        request.param(zookeeper, {"health-interval": "500ms"}, SHORT_SESSION)
    )


@pytest.fixture
def writers(pair):
    """They have started, and db2 has the first write."""
    with pair.writers() as running:
        first = running.next_on("db1")
        wait_until(lambda: first.number in pair.numbers("db2"), "replication")
        yield running


def assert_moved_to_db2(pair, writers, cause):
    """db2 alone has taken writes since db1 stopped to, and db1 is back as its replica."""
    writers.next_on("db2")
    pair.wait_settled("db2", ["db1"])
    latest = writers.next_on("db2")
    wait_until(lambda: pair.numbers("db1") >= {latest.number}, "db1 to replicate from db2")
    assert pair.numbers("db1") <= pair.numbers("db2")
    assert writers.accepted[0].number in pair.numbers("db2")
    assert writers.reigns() == ["db1", "db2"]
    assert pair.history()[-1] == ("db1", "db2", cause)


def test_the_service_is_killed(pair, writers):
    pair.signal_server("db1", signal.SIGKILL)
    if not pair.follow_starts_server:
        pair.restart_server("db1")  # at once, so that it could pass for the primary that it was
    assert_moved_to_db2(pair, writers, "unhealthy")


def test_the_service_is_frozen(pair, writers):
    pair.signal_server("db1", signal.SIGSTOP)
    writers.next_on("db2")
    pair.signal_server("db1", signal.SIGCONT)
    if not pair.follow_starts_server:
        pair.restart_server("db1")
    assert_moved_to_db2(pair, writers, "unhealthy")


def test_only_the_sidecar_is_killed(pair, writers):
    pair.kill("db1")
    writers.next_on("db2")
    assert "fence-command succeeded" in pair.log("db2")
    pair.start("db1")
    assert_moved_to_db2(pair, writers, "expiry")


def test_the_sidecar_is_cut_off_from_zookeeper(pair, writers):
    (pair.dir / "no-fence").touch()  # so it is db1 that stops its copy
    pair.network.drop("db1")
    pair["db1"].wait_for_log("demote-command succeeded")
    (pair.dir / "no-fence").unlink()
    writers.next_on("db2")
    pair.network.heal()
    assert_moved_to_db2(pair, writers, "expiry")


def test_the_fence_command_fails(pair, writers):
    (pair.dir / "no-fence").touch()
    pair.kill("db1")
    pair["db2"].wait_for_log("not promoting, as db1 may still be active", count=2)
    writers.next_on("db1")
    assert writers.reigns() == ["db1"]
    (pair.dir / "no-fence").unlink()
    writers.next_on("db2")
    pair.start("db1")
    assert_moved_to_db2(pair, writers, "expiry")


def test_a_planned_handover_there_and_back_loses_no_write(pair, writers):
    pair.ha("failover")
    assert_moved_to_db2(pair, writers, "handover")
    pair.ha("failover", "db1")
    writers.next_on("db1")
    assert {write.number for write in writers.accepted} <= pair.numbers("db1")
    assert writers.reigns() == ["db1", "db2", "db1"]


def test_a_replica_that_lost_touch_long_before_the_failure_is_not_fit(pair):
    def status(vacant_seconds):
        variables = {"ZKFC_ID": "db2", "ZKFC_ACTIVE": "db1", "ZKFC_VACANT_SECONDS": vacant_seconds}
        variables |= {"REDIS_MAX_GAP": "0", "PG_MAX_GAP": "0"}
        return pair.execute("./service", "health", env=variables, status=None).returncode

    pair.stop("db2")
    pair.stop("db1")
    assert status("0") == 10
    pair.signal_server("db1", signal.SIGKILL)
    wait_until(lambda: status("0") == 11, "the gap to show")
    assert status("3600") == 10


def test_a_primary_is_seen_to_die_and_restarts_as_a_standby(pair):
    assert pair.send("db1", 1)
    pair.stop("db2")
    pair.stop("db1")
    wait_until(lambda: pair.numbers("db2") == {1}, "replication")
    watch = pair.spawn("./service", "watch", env={"ZKFC_ID": "db1"})
    holds_for(0.5, lambda: watch.poll() is None, "the watch waits")
    pair.signal_server("db1", signal.SIGKILL)
    watch.wait(DEADLINE)
    pair.restart_server("db1")
    holds_for(1.5, lambda: not pair.send("db1", 2) and pair.numbers("db2") == {1}, "all is still")


@pytest.fixture
def postgres(zookeeper, cleanup):
    """A pair whose commands the test runs itself."""
    pair = cleanup.enter_context(PostgresPair(zookeeper))
    assert pair.send("db1", 1)
    pair.stop("db2")
    pair.stop("db1")
    wait_until(lambda: pair.numbers("db2") == {1}, "replication")
    pair.env |= {"ZKFC_ACTIVE": "db1", "ZKFC_VACANT_SECONDS": "0", "PG_TIMEOUT": "60"}
    return pair


def test_a_promotion_that_outlives_its_command_does_not_pass_for_a_standby(postgres):
    [replay] = [p for p in postgres.server_processes("db2") if "startup" in " ".join(p.cmdline())]
    replay.suspend()
    promote = postgres.spawn("./service", "promote", env={"ZKFC_ID": "db2"})
    wait_until((postgres.dir / "pg/db2/promote").exists, "the server to be told")
    promote.kill()
    postgres.execute("./service", "health", env={"ZKFC_ID": "db2"}, status=1)

    fence = postgres.spawn("./service", "fence", env={"ZKFC_ID": "db1", "ZKFC_TARGET": "db2"})
    wait_until(lambda: not postgres.numbers("db2"), "db2 to begin to stop")
    replay.resume()
    assert fence.wait(DEADLINE) == 0
    assert not postgres.send("db2", 2)


def test_a_primary_never_passes_for_demoted(postgres):
    env = {"ZKFC_ID": "db1", **postgres["db1"].env}
    signal_file = postgres.dir / "pg/db1/standby.signal"

    def without(tool):
        (postgres.dir / f"no-{tool}").mkdir(0o755)
        (postgres.dir / f"no-{tool}" / tool).symlink_to("/bin/false")
        return env | {"PATH": f"{postgres.dir}/no-{tool}:{postgres.env['PATH']}"}

    signal_file.unlink()
    postgres.execute("./service", "health", env=without("touch"), status=1)

    postgres.signal_server("db1", signal.SIGSTOP)
    demote = postgres.spawn("./service", "demote", env=env)
    wait_until(lambda: "pg_ctl" in postgres.process_names(), "the stop to begin")
    signal_file.unlink()  # as a promotion does when it ends
    postgres.signal_server("db1", signal.SIGCONT)
    assert demote.wait(DEADLINE) == 0
    wait_until(lambda: postgres.numbers("db1") == {1}, "db1 to answer again")
    assert not postgres.send("db1", 2)

    # /proc tells nothing, as for a server that runs under another group.
    postgres.signal_server("db1", signal.SIGSTOP)
    blind = without("readlink") | {"PG_TIMEOUT": "0"}
    failed = postgres.execute("./service", "demote", env=blind, status=1)
    assert "cannot kill the server" in failed.stdout
