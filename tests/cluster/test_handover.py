"""Moving the lead on purpose, and seeing where it is."""

import json
import threading

import pytest

from harness import Client, Relays, holds_for, wait_until

MANUAL = {"ha.automatic-failover": "false"}


def locks(cluster):
    znodes = cluster.json("ha", "dump")["znodes"]
    return [each for each in znodes if each["path"].endswith("/ActiveStandbyElectorLock")]


def test_no_call_fails_while_the_lead_goes_back_and_forth(cluster):
    client, calls, enough = Client(cluster), [], threading.Event()

    def keep_busy():
        while not enough.is_set():
            calls.append(client.submit(str(len(calls)), cluster.ledger.task(len(calls))))

    busy = threading.Thread(target=keep_busy)
    busy.start()
    try:
        for _ in range(4):
            old = cluster.active()
            new = cluster.json("ha", "failover")
            assert new["id"] != old
            assert cluster.ha_status()["active"] == new["id"]
            wait_until(lambda: calls and calls[-1].epoch == new["epoch"], "a call in the new term")
        cluster.stop(cluster.active())
        wait_until(lambda: calls[-1].epoch > new["epoch"], "a call after SIGTERM")
    finally:
        enough.set()
        busy.join()

    assert {call.outcome for call in calls} == {"ok"}
    cluster.run("wait", "--all")
    cluster.ledger.assert_ran_once(range(len(calls)))


def test_failover_goes_to_the_named_rm_and_passes_over_a_dead_one(make_cluster):
    cluster = make_cluster(rms=3, nodes=0)
    first = cluster.active()
    second, third = cluster.standbys()
    assert cluster.json("ha", "failover", third)["id"] == third

    epoch = cluster.epoch()
    assert cluster.json("ha", "failover", third)["epoch"] == epoch

    cluster.kill(first)
    assert first in cluster.run("ha", "failover", first, status=1).stderr
    assert cluster.json("ha", "failover")["id"] == second
    assert "rm1, rm2, rm3" in cluster.run("ha", "failover", "rm9", status=2).stderr


@pytest.mark.parametrize(("far_end", "state"), [("zk", "unhealthy"), ("client", "unreachable")])
def test_failover_waits_for_a_successor_that_is_away_for_a_moment(make_cluster, far_end, state):
    cluster = make_cluster(nodes=0, network=Relays())
    (standby,) = cluster.standbys()
    cluster.network.drop(standby, far_end)
    cluster.network.reset(standby, far_end)
    cluster.wait_role(standby, state)
    assert standby in cluster.run("ha", "failover", "--patience", "200ms", status=1).stderr
    handover = cluster.background("ha", "failover")
    holds_for(1, lambda: handover.poll() is None, "it waits")
    cluster.network.heal()
    assert handover.wait() == 0
    assert cluster.active() == standby


def test_an_active_without_a_successor_keeps_the_lead(make_cluster):
    cluster = make_cluster(nodes=0)
    active, epoch = cluster.active(), cluster.epoch()
    cluster.kill(*cluster.standbys())
    cluster.run("ha", "failover", status=1)
    assert "no other RM" in cluster.run("ha", "transition-to-standby", active, status=1).stderr
    assert (cluster.active(), cluster.epoch()) == (active, epoch)


def test_transition_to_standby_lets_another_lead(make_cluster):
    cluster = make_cluster(nodes=0)
    for _ in range(2):
        old = cluster.active()
        assert cluster.json("ha", "transition-to-standby", old)["state"] == "standby"
        cluster.active(other_than=old)


def test_with_manual_failover_only_the_operator_moves_the_lead(make_cluster):
    cluster = make_cluster(nodes=0, settings=MANUAL, start=False)
    cluster.start(*cluster.rms)
    wait_until(lambda: set(cluster.roles().values()) == {"standby"}, "two standbys")
    assert "transition-to-active" in cluster.run("ha", "status", status=3).stderr

    cluster.run("ha", "transition-to-active", "rm1")
    job = cluster.submit("true")
    cluster.run("ha", "transition-to-active", "rm2")
    cluster.wait_role("rm1", "standby")
    assert cluster.status(job)["state"] == "PENDING"

    cluster.run("ha", "transition-to-standby", "rm2")
    wait_until(lambda: not locks(cluster), "the lock to go")

    cluster.run("ha", "transition-to-active", "rm1")
    assert len(locks(cluster)) == 1
    cluster.kill("rm1")
    holds_for(1, lambda: cluster.ha_status()["active"] is None, "nobody takes over")
    cluster.run("ha", "transition-to-active", "rm2")


def test_racing_transitions_leave_one_active(make_cluster):
    cluster = make_cluster(rms=3, nodes=0)
    racers = [cluster.background("ha", "transition-to-active", rm) for rm in cluster.standbys()]
    statuses = [racer.wait() for racer in racers]
    assert 0 in statuses
    assert set(statuses) <= {0, 1}
    cluster.wait_ready()
    cluster.submit("true")


@pytest.mark.parametrize("fault", ["frozen", "black-holed"])
def test_status_does_not_wait_for_a_silent_rm(make_cluster, fault):
    cluster = make_cluster(nodes=0, network=Relays())
    active = cluster.active()
    [standby] = cluster.standbys()
    silence = cluster.freeze if fault == "frozen" else lambda rm: cluster.network.drop("client", rm)

    silence(standby)
    cluster.active()
    assert cluster.roles()[standby] == "unreachable"
    silence(active)
    status = cluster.json("ha", "status", "--patience", "1h", status=3)
    assert status["active"] is None
    assert [rm["state"] for rm in status["rms"]] == ["unreachable"] * 2


def test_history_gives_each_failover_with_its_cause_and_duration(make_cluster):
    cluster = make_cluster(nodes=0)
    first = cluster.active()
    second = cluster.json("ha", "failover")["id"]
    cluster.wait_ready()
    cluster.kill(second)

    history = cluster.json("ha", "history")
    moves = [(each["from"], each["to"]) for each in history]
    assert moves == [(None, first), (first, second), (second, first)]
    assert len({each["cause"] for each in history}) == 3
    assert all(each["duration_ms"] > 0 for each in history)
    assert history[-1]["epoch"] == cluster.epoch()
    assert history[-1]["cause"] in cluster.run("ha", "history").stdout


def test_an_rm_at_anothers_address_is_named(make_cluster):
    cluster = make_cluster(rms=3, nodes=0, start=False)
    swapped = {
        "rm.rm2.address": cluster.addresses["rm3"],
        "rm.rm3.address": cluster.addresses["rm2"],
    }
    config = cluster.configure("rm1", swapped)
    cluster.start(*cluster.rms)

    cluster["rm1"].wait_for_log("should be rm2, but the RM there calls itself rm3")
    cluster.wait_ready()
    report = json.loads(cluster.run("check", "--json", "--config", config, status=1).stdout)
    assert "calls itself rm3" in {each["check"]: each["detail"] for each in report}["rm2"]
