"""The main job: kill the active, or let it wake up deposed, and lose nothing."""

import itertools

import pytest

from harness import QUICK_FAILOVER, Client, Op, Relays, busy, wait_until

pytestmark = pytest.mark.threads


def names(cluster):
    return {job["id"]: job["name"] for job in cluster.json("list")}


def restart_cold(cluster):
    """The active comes back with nothing in memory. No other RM runs."""
    active = cluster.active()
    cluster.kill(active)
    cluster.start(active)


def test_running_and_queued_jobs_each_run_once_through_a_crash(make_cluster):
    cluster = make_cluster(nodes=2, settings={"node.vcores": 2})
    labels = range(12)
    jobs = cluster.submit_many({"command": cluster.ledger.task(n, gate="go")} for n in labels)
    cluster.ledger.wait_for(count=4)
    waiter = cluster.background("wait", *jobs)
    old = cluster.active()

    cluster.kill(old)

    cluster.active(other_than=old)
    assert [job["state"] for job in cluster.json("list")] == ["RUNNING"] * 4 + ["PENDING"] * 8
    cluster.ledger.open("go")
    assert waiter.wait() == 0
    cluster.ledger.assert_ran_once(labels)
    assert [node["vcores_used"] for node in cluster.json("nodes")] == [0, 0]


def test_a_call_that_the_dead_active_never_answered_succeeds(cluster):
    client = Client(cluster)
    old = client.newest().rm
    cluster.freeze(old)
    with busy(client.submit) as calls:
        submitter = cluster.background("submit", "--name", "mid-call", "--", "true")
        assert cluster.ha_status()["active"] is None
        assert not calls

        cluster.kill(old)

        out, err = submitter.communicate()
    assert (submitter.returncode, err) == (0, "")
    assert {call.outcome for call in calls} == {"ok"}
    assert names(cluster) == {int(out): "mid-call"} | {call.job: call.key for call in calls}


def test_a_killed_rm_returns_as_a_standby_and_wins_again(cluster):
    client = Client(cluster)
    keys = (f"job-{number}" for number in itertools.count())

    def submit():
        key = next(keys)
        return client.submit(key, cluster.ledger.task(key))

    winners = [cluster.active()]
    with busy(submit, pause=0.005) as calls:
        for _ in range(6):
            cluster.kill(winners[-1])
            winners.append(cluster.active(other_than=winners[-1]))
            wait_until(lambda: calls and calls[-1].rm == winners[-1], "the successor to answer")
            cluster.start(winners[-2])
            assert cluster.wait_ready() == winners[-1]

    assert winners == winners[:2] * 3 + winners[:1]
    assert [call.job for call in calls] == list(range(1, len(calls) + 1))
    cluster.run("wait", "--all")
    cluster.ledger.assert_ran_once(call.key for call in calls)


def test_an_rm_that_believes_itself_active_is_fenced_and_stands_by_three_times_over(make_cluster):
    network = Relays()
    cluster = make_cluster(network=network)
    zombie, (successor,) = cluster.active(), cluster.standbys()
    loyal = Client(cluster, "loyal", only=zombie, patience="1s")
    stored = {}

    for life in range(1, 4):
        stored[cluster.submit("true", name=f"real-{life}")] = f"real-{life}"
        cluster.run("wait", *stored)
        # No watch tells it that its lock is gone, and nobody else makes it write.
        network.taps[zombie].deaf = True
        network.refuse("client", zombie)
        cluster.run("ha", "transition-to-active", successor)

        ghost = loyal.submit(f"ghost-{life}", cluster.ledger.task("ghost"))

        assert ghost.outcome == "unanswered"
        cluster[zombie].wait_for_log("StandByTransition: fenced", count=life)
        writes = [each.body for each in network.requests(zombie) if each.op == Op.MULTI]
        assert any(ghost.key.encode() in body for body in writes)
        network.taps[zombie].deaf = False
        network.heal()
        assert cluster.wait_ready() == successor
        assert names(cluster) == stored
        cluster.run("ha", "transition-to-active", zombie)
        assert cluster.wait_ready() == zombie
        assert names(cluster) == stored

    assert len(cluster[zombie].pids) == 1
    assert cluster.ledger.runs() == []


def test_every_acknowledged_job_outlives_both_rms_and_zookeeper(make_cluster, make_zookeeper):
    zookeeper = make_zookeeper()
    cluster = make_cluster(zookeeper, settings=QUICK_FAILOVER)
    running = cluster.submit(*cluster.ledger.task("running", gate="go"), name="running")
    cluster.ledger.wait_for("running")
    client = Client(cluster)

    with busy(client.submit, pause=0.002) as calls:
        wait_until(lambda: len(calls) > 50, "jobs to be stored")
        for daemon in [zookeeper["zk1"], cluster["rm1"], cluster["rm2"]]:
            daemon.freeze()  # so that all three die at one and the same point of their work
        zookeeper.kill()
        cluster.kill("rm1", "rm2")
        cluster.start("rm1", "rm2")
        zookeeper.start()

    assert names(cluster) == {running: "running"} | {call.job: call.key for call in calls}
    cluster.ledger.open("go")
    cluster.run("wait", "--all")
    cluster.ledger.assert_ran_once(["running"])


def test_a_huge_command_and_its_failure_stop_no_rm(cluster):
    word = "\x1b[2J" + "é" * 60_000
    jobs = cluster.submit_many([{"command": [word, word]}, {"command": [f"/{word}"], "retries": 3}])
    cluster.run("wait", *jobs, status=1)
    before = [cluster.status(job) for job in jobs]
    assert all(0 < len(job["reason"]) < 2000 for job in before)

    cluster.kill(cluster.active())
    assert [cluster.status(job) for job in jobs] == before
    restart_cold(cluster)
    assert [cluster.status(job) for job in jobs] == before


def test_jobs_outlive_the_compaction_of_the_batches_that_stored_them(make_cluster):
    cluster = make_cluster(settings={"jobs.keep-finished": 5})
    running = cluster.submit(*cluster.ledger.task("running", gate="go"), name="running")
    waiting = cluster.submit(*cluster.ledger.task("waiting"), name="waiting", after=running)
    cluster.ledger.wait_for("running")
    (standby,) = cluster.standbys()
    cluster.freeze(standby)
    for _ in range(4):
        cluster.submit_many([{"command": ["true", "x" * 100_000]}] * 40)
        wait_until(lambda: len(names(cluster)) == 2 + 5, "them to finish and be dropped")
    paths = [znode["path"] for znode in cluster.json("ha", "dump")["znodes"]]
    assert min(int(path.rpartition("/")[2]) for path in paths if "/RMAppRoot/" in path) > 10
    before = names(cluster)

    cluster.thaw(standby)
    cluster.kill(cluster.active())
    assert names(cluster) == before
    restart_cold(cluster)
    assert names(cluster) == before
    cluster.ledger.open("go")
    cluster.run("wait", running, waiting)
    cluster.ledger.assert_ran_once(["running", "waiting"])
