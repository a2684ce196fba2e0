"""ZooKeeper blinks, re-elects, loses servers or goes away, and the cluster carries on."""

import contextlib
import shutil

import pytest

from harness import QUICK_FAILOVER, Op, Relays, Trap, holds_for, wait_until

BRISK = {"zookeeper.session-timeout": "20s"}  # the client's pause between rounds is 1/60 of it
RESTORE = ("ha", "restore", "backup", "--confirm")


@contextlib.contextmanager
def work_goes_on(cluster):
    """A task runs throughout, and a job can run afterwards. Each does so once."""
    job = cluster.submit(*cluster.ledger.task("during", gate="over"))
    cluster.ledger.wait_for("during")
    yield
    after = cluster.submit(*cluster.ledger.task("after"))
    cluster.ledger.open("over")
    cluster.run("wait", job, after)
    cluster.ledger.assert_ran_once(["during", "after"])
    cluster.wait_ready()


@pytest.mark.threads
def test_a_blip_moves_nothing(make_cluster):
    cluster = make_cluster(network=Relays(), settings=BRISK)
    before = cluster.active(), cluster.epoch()
    with work_goes_on(cluster):
        for _ in range(3):
            cluster.network.reset("rm", "zk")
            cluster.submit("true")
    assert (cluster.active(), cluster.epoch()) == before


def test_a_reconnect_cut_at_each_step_still_logs_in(make_cluster):
    cluster = make_cluster(rms=1, nodes=0, network=Relays(), settings=BRISK, start=False)

    def cut(op, lose):
        return cluster.network.trap("rm1", Trap(lambda request: request.op == op, lose=lose))

    first_connection = [cut(Op.CONNECT, "request"), cut(Op.CONNECT, "reply")]
    first_connection += [cut(Op.AUTH, "request"), cut(Op.AUTH, "reply")]
    cluster.start("rm1")
    cluster.submit("true")
    assert all(trap.sprung.is_set() for trap in first_connection)

    for op in (Op.CONNECT, Op.AUTH, Op.SET_WATCHES):
        for lose in ("request", "reply"):
            trap = cut(op, lose)
            cluster.network.reset("rm1", "zk")
            trap.wait()
            cluster.submit("true")
    assert len(cluster.json("list")) == 7
    assert "denies" not in cluster.log("rm1")


def test_an_ensemble_of_three_re_elects_and_loses_its_quorum(make_cluster, make_zookeeper):
    zookeeper = make_zookeeper(3)
    cluster = make_cluster(zookeeper, settings={"zookeeper.session-timeout": "4s"})
    with work_goes_on(cluster):
        zookeeper.kill(zookeeper.leader())
        with_two = cluster.submit("true")

        old = cluster.active()
        logged = len(cluster.log(old))
        zookeeper.kill(zookeeper.leader())
        waiting = cluster.background("submit", "--patience", "5m", "--", "true")
        wait_until(
            lambda: "active -> standby" in cluster.log(old)[logged:], "the active to give up"
        )
        assert waiting.poll() is None
        zookeeper.start()
        assert waiting.wait() == 0

        leaving = cluster.wait_ready()
        last = cluster.submit("true")
        zookeeper.kill(zookeeper.leader())
        cluster.stop(leaving)  # while ZooKeeper re-elects
        cluster.run("wait", with_two, last)


def test_an_ensemble_of_four_loses_its_leader(make_cluster, make_zookeeper):
    zookeeper = make_zookeeper(4)
    cluster = make_cluster(zookeeper, settings={**BRISK, **QUICK_FAILOVER})
    with work_goes_on(cluster):
        zookeeper.kill(zookeeper.leader())
        cluster.submit("true")
        cluster.kill(cluster.wait_ready())


@pytest.mark.parametrize("count", [2, 4])
def test_one_live_address_of_an_even_number_is_found_again(make_cluster, count):
    """The same session finds it, so there is no new election."""
    cluster = make_cluster(rms=1, nodes=0, network=Relays(), start=False)
    live = cluster.network.route("rm1", "zk1", cluster.zookeeper.addresses["zk1"])
    servers = ",".join(map(str, [live, *(cluster.network.reserve() for _ in range(count - 1))]))
    cluster.configure("rm1", {**BRISK, "zookeeper.servers": servers})
    cluster.start("rm1")
    cluster.wait_ready()
    for _ in range(4):
        cluster.network.reset("rm1", "zk")
        cluster.submit("true")
    assert cluster.epoch() == 1


def test_a_server_that_swallows_packets_does_not_hold_up_the_others(make_cluster):
    cluster = make_cluster(rms=1, nodes=0, network=Relays(), start=False)
    address = cluster.zookeeper.addresses["zk1"]
    routes = [cluster.network.route("rm1", name, address) for name in ("zk1", "zk2")]
    # libzookeeper alone would sit on the silent address for 400 s.
    settings = {"zookeeper.session-timeout": "10m", "zookeeper.servers": "{},{}".format(*routes)}
    cluster.configure("rm1", settings)
    cluster.network.drop("rm1", "zk2")
    for _ in range(4):
        cluster.start("rm1")
        cluster.submit("true")
        cluster.kill("rm1")


def test_a_standby_whose_server_dies_with_the_active_moves_to_another(make_cluster):
    cluster = make_cluster(nodes=0, network=Relays(), settings=QUICK_FAILOVER, start=False)
    address = cluster.zookeeper.addresses["zk1"]
    routes = [cluster.network.route("rm2", name, address) for name in ("zk1", "zk2")]
    settings = {"zookeeper.servers": "{},{}".format(*routes), "ha.challenge-timeout": "500ms"}
    cluster.configure("rm2", settings)
    cluster.network.refuse("rm2", "zk2")
    for rm in cluster.rms:
        cluster.start(rm)
        cluster.wait_ready()
    cluster.network.heal()
    cluster.network.drop("rm2", "zk1")
    cluster.freeze("rm1")
    cluster["rm2"].wait_for_log("the ZooKeeper server has fallen silent")
    cluster.submit("true")


def test_zookeeper_restarts_after_a_long_outage_with_the_old_sessions(make_cluster, make_zookeeper):
    zookeeper = make_zookeeper()
    cluster = make_cluster(zookeeper, settings={"zookeeper.session-timeout": "3s"})
    with work_goes_on(cluster):
        old = cluster.active()
        zookeeper.kill()
        for rm in cluster.rms:
            cluster[rm].wait_for_log("StandByTransition: ZooKeeper has been out of reach")
        assert cluster.ha_status()["active"] is None
        zookeeper.start()
    assert cluster.log(old).count("cannot reach ZooKeeper") == 1
    assert "is held by" not in cluster.log(old)


@pytest.mark.parametrize(
    ("data", "complaint"), [("none", "there is no store"), ("older", "went back in time")]
)
def test_a_zookeeper_that_lost_data_stops_the_rms_and_no_task(
    make_cluster, make_zookeeper, data, complaint
):
    zookeeper = make_zookeeper()
    cluster = make_cluster(zookeeper, settings={"zookeeper.session-timeout": "3s"})
    cluster.run("ha", "backup", "backup")
    older = shutil.copytree(zookeeper.data_dir(), zookeeper.dir / "older")
    lost = cluster.submit(*cluster.ledger.task("a", gate="go", then=f"touch {cluster.dir}/done"))
    cluster.ledger.wait_for("a")
    cluster.run("ha", "failover")  # so that each RM is sure to have seen the job
    zookeeper.kill()
    zookeeper.wipe()
    if data == "older":
        shutil.copytree(older, zookeeper.data_dir(), dirs_exist_ok=True)
    zookeeper.start()

    for rm in cluster.rms:
        cluster[rm].wait_for_log(f"{complaint}.*minirm ha restore")
    cluster.run("list", "--patience", "300ms", status=3)
    wait_until(
        lambda: not cluster.run(*RESTORE, cluster.id, status=None).returncode, "the lock to expire"
    )
    after = cluster.submit(*cluster.ledger.task("b"))
    assert after > lost
    cluster.run("wait", after)
    cluster.ledger.open("go")
    wait_until((cluster.dir / "done").exists, "the lost job's task to finish")
    cluster.ledger.assert_ran_once(["a", "b"])


def test_an_unreachable_zookeeper_is_named_once(make_cluster):
    cluster = make_cluster(rms=1, nodes=0, network=Relays(), start=False)
    cluster.configure("rm1", {"zookeeper.session-timeout": "1s"})
    cluster.network.refuse("rm1", "zk")
    cluster.start("rm1")
    cluster["rm1"].wait_for_log("cannot reach ZooKeeper at 127.0.0.1")
    log = cluster.log("rm1")
    holds_for(2, lambda: cluster.log("rm1") == log, "nothing more is logged")
    assert "cannot reach ZooKeeper" in cluster.run("ha", "status", "--json", status=3).stdout
    cluster.network.heal()
    cluster.submit("true")


def test_a_wrong_key_is_named_once_and_locks_nobody_out(make_cluster):
    cluster = make_cluster(nodes=0, start=False)
    cluster.run("key", "create", cluster.dir / "other.key")
    cluster.configure("rm1", {"cluster.key-file": "other.key"})
    cluster.start("rm1")
    cluster["rm1"].wait_for_log("ZooKeeper denies access .* use the same key")
    log = cluster.log("rm1")
    holds_for(2, lambda: cluster.log("rm1") == log, "nothing more is logged")
    wait_until(lambda: cluster.run("ha", "check-health", "rm1", status=None).returncode == 2)
    cluster.stop("rm1")
    cluster.start("rm2")
    cluster.submit("true")
