"""Who leads, how the lead moves, and that no lock or identity is ever left in the way."""

import re
from pathlib import Path

import pytest

from harness import QUICK_FAILOVER, Op, Relays, Trap, holds_for, wait_until
from harness.election import BREADCRUMB, LOCK, OPEN_ACL, election_path, is_batch, is_winning_multi


def assert_serves(cluster, rm):
    wait_until(lambda: cluster.active() == rm, f"{rm} to be active")
    cluster.submit("true")
    assert cluster.active() == rm


def epochs_won(cluster, rm):
    return [int(epoch) for epoch in re.findall(r"-> active, epoch (\d+)", cluster.log(rm))]


def hadoop_info(cluster, rm):
    """Hadoop's ActiveRMInfoProto."""
    return b"\x0a%c%s\x12%c%s" % (len(cluster.id), cluster.id.encode(), len(rm), rm.encode())


def wait_until_fit(cluster, rm):
    wait_until(lambda: cluster.run("ha", "check-health", rm, status=None).returncode == 0)


@pytest.mark.parametrize("rms", [3, 5])
def test_each_crash_makes_one_new_active_down_to_the_last_rm(make_cluster, rms):
    cluster = make_cluster(rms=rms, nodes=0, settings=QUICK_FAILOVER)
    for _ in range(rms - 1):
        old = cluster.active()
        cluster.submit("true")
        cluster.kill(old)
        cluster.active(other_than=old)
    assert len(cluster.json("list")) == rms - 1
    epochs = [epoch for rm in cluster.rms for epoch in epochs_won(cluster, rm)]
    assert len(epochs) == len(set(epochs)) >= rms


@pytest.mark.threads
def test_an_rm_loses_and_regains_the_lead_ten_times(make_cluster):
    cluster = make_cluster(nodes=0)
    first, second = cluster.active(), cluster.standbys()[0]
    for turn in range(10):
        for rm in (second, first):
            cluster.run("ha", "failover", rm)
            if turn % 2:  # the others are back to back
                assert_serves(cluster, rm)
    assert len(epochs_won(cluster, first)) == 11
    cluster[first].wait_for_log("StandByTransition", 10)
    assert len(cluster.json("list")) == 10

    def thread_names():
        tasks = Path(f"/proc/{cluster[first].pid}/task").glob("*/comm")
        return [task.read_text().strip() for task in tasks]

    assert "StandByTransition"[:15] in thread_names()


@pytest.mark.parametrize("lose", ["reply", "request"])
def test_a_win_with_an_unknown_outcome_ends_in_one_term(make_cluster, lose):
    cluster = make_cluster(rms=1, nodes=0, network=Relays(), start=False)
    trap = cluster.network.trap("rm1", Trap(is_winning_multi, lose=lose))
    cluster.start("rm1")
    trap.wait()
    assert_serves(cluster, "rm1")
    assert epochs_won(cluster, "rm1") == [1]


def test_the_lock_of_a_winner_that_never_heard_of_its_win_is_taken(make_cluster):
    cluster = make_cluster(nodes=0, network=Relays(), settings=QUICK_FAILOVER, start=False)
    trap = cluster.network.trap("rm1", Trap(is_winning_multi, then="refuse"))
    cluster.start("rm1")
    trap.wait()
    cluster.start("rm2")
    assert_serves(cluster, "rm2")
    cluster.network.heal()
    assert cluster.wait_ready() == "rm2"
    assert epochs_won(cluster, "rm1") == []


def test_three_lost_retries_are_a_fatal_event_and_the_rm_rejoins(make_cluster):
    cluster = make_cluster(rms=1, nodes=0, network=Relays(), start=False)
    cluster.configure("rm1", {"zookeeper.session-timeout": "20s"})
    for _ in range(4):
        cluster.network.trap("rm1", Trap(is_winning_multi, lose="request"))
    cluster.start("rm1")
    assert_serves(cluster, "rm1")
    assert "StandByTransition" in cluster.log("rm1")


@pytest.mark.parametrize("then", ["reset", "drop"])
def test_zookeeper_breaking_halfway_through_activation_leaves_an_active(make_cluster, then):
    # A black hole must not be left to the client, which would notice it only after 400 s.
    settings = {"zookeeper.session-timeout": "10m" if then == "drop" else "20s", **QUICK_FAILOVER}
    cluster = make_cluster(nodes=0, network=Relays(), settings=settings, start=False)
    trap = cluster.network.trap("rm1", Trap(lambda request: request.op == Op.SET_ACL, then=then))
    cluster.start("rm1")
    trap.wait()
    if then == "drop":
        cluster["rm1"].wait_for_log("standby -> activating")
        cluster.start("rm2")
    leader = "rm2" if then == "drop" else "rm1"
    assert_serves(cluster, leader)
    cluster.network.heal()
    assert cluster.wait_ready() == leader


def test_an_active_that_cannot_commit_gives_up_the_lead(make_cluster):
    cluster = make_cluster(rms=1, nodes=0, network=Relays(), start=False)
    cluster.configure("rm1", {"zookeeper.session-timeout": "3s"})
    cluster.start("rm1")
    cluster.wait_ready()
    poison = [True]
    for _ in range(500):  # the connection works for all else, so the session lives on
        trap = Trap(lambda request: bool(poison) and is_batch(request), lose="request")
        cluster.network.trap("rm1", trap)
    submit = cluster.background("submit", "--", "true")
    cluster["rm1"].wait_for_log("active -> standby")
    poison.clear()
    assert submit.wait() == 0
    assert len(cluster.json("list")) == 1


def test_the_lock_of_a_session_that_could_not_be_closed_is_removed(make_cluster, zookeeper):
    patient = {"zookeeper.session-timeout": "2m", "ha.suspect-after": "2m"}
    cluster = make_cluster(rms=1, nodes=0, network=Relays(), settings={**OPEN_ACL, **patient})
    lost_close = Trap(lambda request: request.op == Op.CLOSE, lose="request", then="reset")
    cluster.network.trap("rm1", lost_close)
    with zookeeper.client() as client:
        version = f"/rmstore/{cluster.id}/ZKRMStateRoot/RMVersionNode"
        client.set(version, client.get(version)[0])  # a fatal event that leaves the lock alone
    lost_close.wait()
    cluster["rm1"].wait_for_log("-> active", 2)
    assert_serves(cluster, "rm1")


def test_stepping_down_leaves_neither_lock_nor_breadcrumb(make_cluster, zookeeper):
    cluster = make_cluster(nodes=0, settings=OPEN_ACL)
    first, second = cluster.active(), cluster.standbys()[0]
    with zookeeper.client() as client:
        for name in (LOCK, BREADCRUMB):
            assert client.get(election_path(cluster, name))[0] == hadoop_info(cluster, first)
        cluster.run("ha", "transition-to-standby", first)
        cluster.wait_ready()
        cluster.stop(first)
        assert_serves(cluster, second)
        cluster.stop(second)
        assert client.get_children(election_path(cluster)) == []


@pytest.mark.parametrize("survivor", ["the active", "the standby"])
def test_after_both_rms_crash_either_leads_without_waiting_for_a_session(make_cluster, survivor):
    settings = {"zookeeper.session-timeout": "10m"}
    if survivor == "the standby":  # the active knows its own lock, and needs no challenge
        settings |= QUICK_FAILOVER
    else:
        settings |= {"ha.suspect-after": "2m"}
    cluster = make_cluster(nodes=0, settings=settings)
    rm = cluster.active() if survivor == "the active" else cluster.standbys()[0]
    job = cluster.submit("true")
    for each in cluster.rms:
        cluster.freeze(each)
    cluster.kill(*cluster.rms)
    cluster.start(rm)
    assert_serves(cluster, rm)
    assert cluster.status(job)["id"] == job


@pytest.mark.parametrize("role", ["active", "standby"])
def test_a_second_rm_with_the_same_id_is_refused(make_cluster, role):
    cluster = make_cluster(nodes=0)
    active, epoch = cluster.active(), cluster.epoch()
    rm = active if role == "active" else cluster.standbys()[0]
    config = cluster.configure(rm, {f"rm.{rm}.address": cluster.network.reserve()}, "twin.conf")
    twin = cluster.execute("minirmd", "--config", config, "--id", rm, status=2)
    assert twin.stderr.count(f'in use by a live process at "{cluster.addresses[rm]}"') == 1
    assert (cluster.wait_ready(), cluster.epoch()) == (active, epoch)


def test_an_rm_that_moves_to_another_address_waits_and_is_not_refused(make_cluster):
    cluster = make_cluster(rms=1, nodes=0, settings={"zookeeper.session-timeout": "3s"})
    cluster.kill("rm1")
    cluster.addresses["rm1"] = cluster.network.reserve()
    cluster.configure("rm1")
    cluster.configure("client")
    cluster.start("rm1")
    assert_serves(cluster, "rm1")


def test_a_deleted_election_path_heals(make_cluster, zookeeper):
    cluster = make_cluster(nodes=0, settings=OPEN_ACL)
    job, epoch = cluster.submit("true"), cluster.epoch()
    with zookeeper.client() as client:

        def delete_all_at_once():
            transaction = client.transaction()
            for name in [*client.get_children(election_path(cluster)), ""]:
                transaction.delete(election_path(cluster, name))
            return all(result is True for result in transaction.commit())

        wait_until(delete_all_at_once)
        wait_until(lambda: client.exists(election_path(cluster, LOCK)), "a new lock")
    assert_serves(cluster, cluster.wait_ready())
    assert cluster.epoch() > epoch
    assert cluster.status(job)["id"] == job


def test_the_lock_of_another_kind_of_elector_is_never_taken(make_cluster, zookeeper):
    hasty = {"ha.suspect-after": "100ms", "ha.challenge-timeout": "100ms"}
    cluster = make_cluster(rms=1, nodes=0, settings={**OPEN_ACL, **hasty})
    cluster.stop("rm1")
    lock = election_path(cluster, LOCK)
    with zookeeper.client() as hadoop:
        hadoop.create(lock, hadoop_info(cluster, "yarn1"), ephemeral=True)
        untouched = hadoop.exists(lock)
        cluster.start("rm1")
        wait_until_fit(cluster, "rm1")
        cluster.run("ha", "transition-to-active", "rm1", status=1)
        holds_for(1, lambda: hadoop.exists(lock) == untouched, "the lock is untouched")
    assert_serves(cluster, "rm1")
