"""Which job runs when. Each node has 4 vcores."""

import re

from harness import wait_until


def hold(cluster, label, **options):
    """Submits a job whose tasks run until the gate called `label` is opened."""
    return cluster.submit(*cluster.ledger.task(label, gate=label), **options)


def running(cluster, job):
    return cluster.status(job)["task_counts"]["running"]


def labels(cluster):
    return [run.label for run in cluster.ledger.runs()]


def test_higher_priority_goes_first_then_the_oldest_also_after_a_failover(cluster):
    hold(cluster, "first", vcores=4)
    for label, priority in [("low", -1), ("old", 0), ("high", 5), ("young", 0)]:
        cluster.submit(*cluster.ledger.task(label), vcores=4, priority=priority)
    cluster.kill(cluster.active())
    cluster.ledger.open("first")
    cluster.run("wait", "--all")
    assert labels(cluster) == ["first", "high", "old", "young", "low"]


def test_neither_vcores_nor_memory_is_overbooked(make_cluster):
    cluster = make_cluster(settings={"node.memory": "1G"})
    wide = hold(cluster, "wide", tasks=3, vcores=2)
    assert running(cluster, wide) == 2
    cluster.ledger.open("wide")
    cluster.run("wait", wide)

    heavy = hold(cluster, "heavy", tasks=3, memory="400M")
    assert running(cluster, heavy) == 2
    assert cluster.json("nodes")[0]["memory_used_bytes"] == 800 << 20
    cluster.ledger.open("heavy")
    cluster.run("wait", heavy)
    [node] = cluster.json("nodes")
    assert (node["vcores_used"], node["memory_used_bytes"]) == (0, 0)


def test_a_queue_borrows_idle_capacity_and_shares_by_weight_when_there_is_none(make_cluster):
    cluster = make_cluster(settings={"queue.big.weight": 3, "queue.small.weight": 1})
    borrower = hold(cluster, "borrower", tasks=4, queue="small")
    assert running(cluster, borrower) == 4

    small = hold(cluster, "small", tasks=8, queue="small")
    big = hold(cluster, "big", tasks=8, queue="big")
    cluster.ledger.open("borrower")
    cluster.run("wait", borrower)
    assert (running(cluster, big), running(cluster, small)) == (3, 1)
    used = {queue["name"]: queue["vcores_used"] for queue in cluster.json("queues")}
    assert used == {"big": 3, "small": 1, "default": 0}
    assert re.search(r"^big +3 +3 .* 1 running", cluster.run("queues").stdout, re.M)
    assert "nowhere" in cluster.run("submit", "--queue", "nowhere", "true", status=2).stderr


def test_small_jobs_do_not_starve_a_large_one(make_cluster):
    cluster = make_cluster(settings={"queue.other.weight": 1})
    hold(cluster, "early", tasks=3)
    large = cluster.submit(*cluster.ledger.task("large"), vcores=4)
    hold(cluster, "late", tasks=20)
    assert cluster.status(large)["reason"]
    cluster.ledger.open("early")
    cluster.run("wait", large)

    # The small ones never end now, so the large one of another queue must get their room.
    wait_until(lambda: labels(cluster).count("late") == 4, "the late tasks to fill the node")
    rival = cluster.submit(*cluster.ledger.task("rival"), vcores=4, queue="other")
    cluster.ledger.open("late")
    cluster.run("wait", rival)
    assert labels(cluster)[: labels(cluster).index("rival")].count("late") < 20


def test_a_job_that_fits_no_node_is_told_so_blocks_nobody_and_runs_once_one_comes(cluster):
    submitted = cluster.run("submit", "--vcores", 8, "true")
    job = int(submitted.stdout)
    assert "node" in submitted.stderr
    assert "node" in cluster.status(job)["reason"]
    cluster.run("run", "true")

    larger = cluster.add_node()
    cluster.configure(larger.name, {"node.vcores": 8})
    larger.start()
    cluster.run("wait", job)


def test_a_job_starts_after_all_that_it_names_have_succeeded(cluster):
    first, second = hold(cluster, "first"), hold(cluster, "second")
    last = cluster.submit(*cluster.ledger.task("last"), after=[first, second])
    cluster.ledger.open("first")
    cluster.run("wait", first)
    cluster.kill(cluster.active())
    status = cluster.status(last)
    assert (status["state"], f"job {second}" in status["reason"]) == ("PENDING", True)
    cluster.ledger.open("second")
    cluster.run("wait", last)
    cluster.run("run", "--after", last, "true")
    assert "999" in cluster.run("submit", "--after", 999, "true", status=None).stderr


def test_a_failure_fails_the_whole_chain_behind_it(cluster):
    head = cluster.submit(*cluster.ledger.task("head", gate="go", then="false"))
    task = cluster.ledger.task("never")
    chain = cluster.submit_many({"command": task, "after": head + n} for n in range(2000))
    cluster.ledger.open("go")
    assert cluster.json("wait", "--all", status=1)["jobs"]["failed"] == 2001
    assert f"job {chain[-2]}" in cluster.status(chain[-1])["reason"]
    cluster.ledger.assert_ran_once(["head"])


def test_only_the_task_that_fails_is_retried_and_only_as_often_as_asked(cluster):
    task = cluster.ledger.task("a", then="exit $((MINIRM_TASK_INDEX * 3))")
    job = cluster.submit(*task, tasks=2, retries=2)
    cluster.run("wait", job, status=1)
    attempts = sorted((run.task, run.attempt) for run in cluster.ledger.runs())
    assert attempts == [(0, 1), (1, 1), (1, 2), (1, 3)]
    ends = [(t["state"], t["attempt"], t["exit_code"]) for t in cluster.status(job)["tasks"]]
    assert ends == [("SUCCEEDED", 1, 0), ("FAILED", 3, 3)]
