"""Freezes, partitions and other faults that leave a process alive.

Sessions outlast these tests, so every takeover here is the challenge's doing, or a refusal's.
"""

import contextlib
import json
from collections import Counter
from datetime import UTC, datetime

import psutil
import pytest

from harness import (
    QUICK_FAILOVER,
    Client,
    Op,
    Relays,
    WallClock,
    holds_for,
    stuck_loop,
    wait_until,
)

SETTINGS = {**QUICK_FAILOVER, "zookeeper.session-timeout": "5m"}
# The challenge comes quickly, and no stall of the machine can make a live active miss it.
CHALLENGING = {"ha.suspect-after": "100ms"}
WRITES = (Op.CREATE, Op.DELETE, Op.SET_DATA, Op.SET_ACL, Op.MULTI)


@contextlib.contextmanager
def frozen(cluster, rm):
    cluster.freeze(rm)
    yield
    cluster.thaw(rm)


def stuck(cluster, rm):
    return stuck_loop(cluster[rm])


def cut(how, other=""):
    @contextlib.contextmanager
    def fault(cluster, rm):
        getattr(cluster.network, how)(rm, other)
        yield
        cluster.network.heal()

    return fault


FAULTS = {
    "frozen": frozen,
    "stuck": stuck,
    "dropped": cut("drop"),
    "refused": cut("refuse"),
    "dropped-by-zookeeper": cut("drop", "zk"),
    "refused-by-zookeeper": cut("refuse", "zk"),
}


def writes(cluster):
    requests = [each for rm in cluster.rms for each in cluster.network.requests(rm)]
    return Counter(Op(each.op) for each in requests if each.op in WRITES)


def run_a_job(cluster, label):
    cluster.run("wait", cluster.submit(*cluster.ledger.task(label)))


@pytest.mark.threads
@pytest.mark.parametrize(
    ("fault", "rms"),
    [(fault, 2) for fault in FAULTS] + [("frozen", 3), ("refused", 3), ("dropped", 5)],
)
def test_a_successor_carries_on_and_the_old_active_returns_as_a_standby(make_cluster, fault, rms):
    cluster = make_cluster(rms=rms, network=Relays(), settings=SETTINGS)
    client = Client(cluster)
    first = client.submit("before", cluster.ledger.task("before", gate="go"))
    cluster.ledger.wait_for("before")
    loyal = Client(cluster, only=first.rm, patience="200ms")

    with FAULTS[fault](cluster, first.rm):
        second = client.submit("during", cluster.ledger.task("during"))
        assert second.outcome == "ok" and second.rm != first.rm
        cluster.ledger.open("go")
        cluster.run("wait", first.job, second.job)
        # This waits in the old active's socket, or in its queue, for the fault to end.
        assert loyal.submit("ghost", cluster.ledger.task("ghost")).outcome == "unanswered"

    assert cluster.wait_ready() == second.rm
    assert cluster.epoch() == first.epoch + 1
    cluster.run("ha", "failover", first.rm)
    run_a_job(cluster, "after")
    assert len(cluster.json("list")) == 3
    cluster.ledger.assert_ran_once(["before", "during", "after"])


def test_the_last_of_five_rms_serves_when_the_others_have_frozen_in_turn(make_cluster):
    cluster = make_cluster(rms=5, settings=SETTINGS)
    client = Client(cluster)
    calls = [client.submit()]
    for _ in range(4):
        cluster.freeze(calls[-1].rm)
        calls.append(client.submit())
    assert sorted(call.rm for call in calls) == cluster.rms
    cluster.run("wait", *(call.job for call in calls))
    for call in calls[:-1]:
        cluster.thaw(call.rm)
    assert cluster.wait_ready() == calls[-1].rm


@pytest.mark.parametrize("rms", [2, 3])
def test_an_active_that_only_its_peers_cannot_reach_answers_their_challenges(make_cluster, rms):
    cluster = make_cluster(rms=rms, network=Relays(), settings=CHALLENGING)
    epoch = cluster.epoch()
    before = len(cluster.network.requests(cluster.active()))
    active = cluster.active()

    def answers():
        requests = cluster.network.requests(active)[before:]
        return sum(each.op == Op.MULTI and b"ElectorLock" in each.body for each in requests)

    cluster.network.drop("rm", "rm")
    wait_until(lambda: answers() >= 2, "two challenges to be answered")
    run_a_job(cluster, "during")
    assert cluster.epoch() == epoch


def test_rms_that_refuse_each_other_do_not_depose_each_other_for_ever(make_cluster):
    cluster = make_cluster(network=Relays(), settings=CHALLENGING)
    epoch = cluster.epoch()
    cluster.network.refuse("rm1", "rm2")
    # The first refusal cannot be told from a crash.
    holds_for(1.5, lambda: Client(cluster).submit().epoch <= epoch + 1, "there was one takeover")
    run_a_job(cluster, "during")


@pytest.mark.parametrize("far_end", ["zk", "node1", "client"])
def test_a_black_hole_at_the_standby_disturbs_nothing(make_cluster, far_end):
    cluster = make_cluster(network=Relays())
    epoch, (standby,) = cluster.epoch(), cluster.standbys()
    cluster.network.drop(standby, far_end)
    run_a_job(cluster, "during")
    cluster.network.heal()
    assert cluster.epoch() == epoch
    cluster.run("ha", "failover", standby)
    run_a_job(cluster, "after")
    cluster.ledger.assert_ran_once(["during", "after"])


def test_a_client_that_cannot_reach_the_active_gives_up_and_says_so(make_cluster):
    cluster = make_cluster(network=Relays())
    active = cluster.active()
    cluster.network.drop("client", active)
    refusal = cluster.run("submit", "--patience", "1s", "--", "true", status=3)
    assert active in refusal.stderr
    cluster.network.heal()
    assert cluster.active() == active
    assert cluster.json("list") == []


def test_a_node_that_cannot_reach_the_active_is_passed_over_and_keeps_its_task(make_cluster):
    cluster = make_cluster(nodes=2, network=Relays(), settings={"node.lost-after": "1m"})
    job = cluster.submit(*cluster.ledger.task("before", gate="go"))
    node = cluster.ledger.wait_for("before")[0].node
    cluster.network.drop(node, cluster.active())
    cluster.wait_node(node, "UNREACHABLE")
    run_a_job(cluster, "during")
    cluster.ledger.open("go")
    cluster.network.heal()
    cluster.run("wait", job)
    cluster.ledger.assert_ran_once(["before", "during"])


@pytest.mark.unsanitized
def test_stepping_wall_clocks_by_an_hour_changes_nothing(make_cluster):
    settings = {"node.lost-after": "1m", "ha.suspect-after": "1s"}
    cluster = make_cluster(settings=settings, start=False)
    clocks = {name: WallClock(daemon) for name, daemon in cluster.daemons.items()}
    cluster.start(*clocks)
    active = cluster.wait_ready()
    epoch = cluster.epoch()
    job = cluster.submit(*cluster.ledger.task("long", gate="go"), timeout="30m")
    cluster.ledger.wait_for("long")

    for name, clock in clocks.items():
        for step in (3600, -3600, 0):
            clock.set(step)
            probe = cluster.submit("true", timeout="30m")
            cluster.run("wait", probe)
            if name == active:
                submitted = datetime.fromisoformat(cluster.status(probe)["submitted"])
                assert round((submitted - datetime.now(UTC)).total_seconds() / 3600) == step / 3600

    assert cluster.epoch() == epoch
    cluster.ledger.open("go")
    cluster.run("wait", job)
    cluster.ledger.assert_ran_once(["long"])


@pytest.mark.unsanitized
def test_what_an_rm_holds_while_it_cannot_commit_is_bounded(make_cluster):
    cluster = make_cluster(rms=1, nodes=0, network=Relays())
    rm = psutil.Process(cluster["rm1"].pid)
    jobs = cluster.dir / "jobs.jsonl"
    jobs.write_text((json.dumps({"command": ["echo", "x" * 100_000]}) + "\n") * 100)
    offered = 60 * jobs.stat().st_size
    cluster.network.drop("rm1", "zk")

    peak = 0
    for _ in range(6):
        clients = [cluster.background("submit", "--patience=1s", "--file", jobs) for _ in range(10)]
        assert {client.wait() for client in clients} == {3}
        peak = max(peak, rm.memory_info().rss)

    assert peak < offered / 4
    cluster.network.heal()
    cluster.submit("true")


def test_an_idle_cluster_writes_nothing(make_cluster):
    settings = {"ha.suspect-after": "4s", "node.lost-after": "8s"}
    cluster = make_cluster(rms=3, network=Relays(), settings=settings)
    run_a_job(cluster, "before")
    before = writes(cluster)
    assert before[Op.MULTI] > 0
    holds_for(5, lambda: writes(cluster) == before, "nothing is written")
