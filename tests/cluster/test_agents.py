"""Agents that die, clash, fill their disk or are cut off, and what becomes of their tasks."""

import os
import shutil
import signal
import struct
from pathlib import Path

import pytest

from harness import BIN, BUILD, Relays, holds_for, wait_until

SHORT_WAIT = {"node.lost-after": "3s", "node.kill-grace": "1h"}
# Fails if another attempt holds the lock. It and its child ignore SIGTERM.
EXCLUSIVE = "trap '' TERM; flock -n lock sh -c '[ $MINIRM_ATTEMPT != 1 ] || exec sleep 600'"


def task_states(cluster, job):
    return [task["state"] for task in cluster.status(job)["tasks"]]


def vcores_used(cluster):
    return sum(node["vcores_used"] for node in cluster.json("nodes"))


def second_agent(cluster, name, work_dir, **options):
    """Runs an agent that is expected to refuse to start, and returns what it says."""
    command = [BIN / "minirm-node", "--name", name, "--work-dir", work_dir]
    return cluster.execute(*command, status=2, **options).stderr


def first_attempt_on_node1(make_cluster, command, **options):
    """A cluster whose links can be cut, with the job on node1, and node2 free."""
    cluster = make_cluster(rms=1, network=Relays(), settings=SHORT_WAIT)
    job = cluster.submit(*command(cluster), **options)
    cluster.ledger.wait_for()
    cluster.add_node().start()
    cluster.wait_node("node2", "UP")
    return cluster, job


@pytest.mark.threads
@pytest.mark.parametrize("end", ["kill", "stop"])
def test_a_restarted_agent_finds_its_running_and_finished_tasks(cluster, end):
    ledger = cluster.ledger
    finished = cluster.submit(*ledger.task("finished", gate="first", then="echo hi; exit 3"))
    running = cluster.submit(*ledger.task("running", gate="second"))
    killed = cluster.submit(*ledger.task("killed", gate="never"))
    ledger.wait_for(count=3)
    getattr(cluster, end)("node1")
    ledger.open("first")
    wait_until(lambda: len(os.listdir(cluster.dir / "node1/supervisors")) == 2, "one to finish")
    cluster.run("kill", killed)
    cluster.kill(cluster.active())
    cluster.start("node1")

    cluster.wait_job(finished, "FAILED")
    assert cluster.status(finished)["tasks"][0]["exit_code"] == 3
    assert cluster.run("logs", finished).stdout == "hi\n"
    wait_until(lambda: vcores_used(cluster) == 1, "the killed task to end")
    ledger.open("second")
    cluster.run("wait", running)
    ledger.assert_ran_once(["finished", "running", "killed"])


def test_an_agent_whose_program_was_replaced_goes_on_starting_tasks(make_cluster):
    cluster = make_cluster(rms=1, start=False)
    program = Path(shutil.copy(BIN / "minirm-node", cluster.dir))
    cluster["node1"].argv[0] = program
    cluster.start("rm1", "node1")
    cluster.wait_ready()
    program.unlink()
    cluster.submit(*cluster.ledger.task("a", gate="go"), tasks=4)
    cluster.ledger.wait_for(count=4)


def test_a_sweep_runs_each_task_once_while_agents_and_actives_are_killed(make_cluster):
    cluster = make_cluster(nodes=2)
    job = cluster.submit(*cluster.ledger.task("a"), tasks=1200)
    for step, victim in enumerate(["node1", "active", "node2", "node1", "active", "node2"]):
        cluster.ledger.wait_for(count=100 * (step + 1))
        name = cluster.active() if victim == "active" else victim
        cluster.kill(name)
        cluster.start(name)
    cluster.run("wait", job)
    cluster.ledger.assert_ran_once(["a"], tasks=1200)
    assert vcores_used(cluster) == 0


def test_a_launch_that_the_agent_never_received_is_sent_again(make_cluster):
    cluster = make_cluster(rms=1)
    cluster.freeze("node1")
    job = cluster.submit(*cluster.ledger.task("a"))
    cluster.kill("node1")
    cluster.start("node1")
    cluster.run("wait", job)
    cluster.ledger.assert_ran_once(["a"])


def test_a_task_that_was_never_sent_to_a_silent_node_is_not_lost_with_it(make_cluster):
    cluster = make_cluster(rms=1, settings={"node.lost-after": "1h"})
    cluster.run("run", "true")
    cluster.freeze("node1")
    cluster.submit("true")  # this may use up the agent's last poll
    job = cluster.submit(*cluster.ledger.task("a"))
    cluster.add_node().start()
    cluster.run("wait", job)
    assert [(run.node, run.attempt) for run in cluster.ledger.runs()] == [("node2", 1)]


def test_a_task_of_a_wiped_work_directory_is_lost_and_not_run_again(make_cluster):
    cluster = make_cluster(rms=1)
    job = cluster.submit(*cluster.ledger.task("a", gate="go"))
    cluster.ledger.wait_for("a")
    cluster.stop("node1")
    shutil.rmtree(cluster.dir / "node1")
    cluster.start("node1")
    cluster.wait_job(job, "FAILED")
    assert task_states(cluster, job) == ["LOST"]
    cluster.ledger.assert_ran_once(["a"])


def test_a_newcomer_is_refused_a_name_or_directory_in_use(cluster):
    job = cluster.submit(*cluster.ledger.task("a", gate="go"))
    cluster.ledger.wait_for("a")
    assert "another agent is using it" in second_agent(cluster, "other", "node1")
    assert "node1" in second_agent(cluster, "node1", "elsewhere").splitlines()[-1]
    cluster.ledger.open("go")
    cluster.run("wait", job)
    cluster.ledger.assert_ran_once(["a"])


def test_a_newcomer_cannot_take_a_name_whose_holder_is_slow_to_follow_a_failover(cluster):
    job = cluster.submit(*cluster.ledger.task("a", gate="go"))
    cluster.ledger.wait_for("a")
    cluster.freeze("node1")
    old = cluster.active()
    cluster.kill(old)
    cluster.active(other_than=old)
    newcomer = cluster.daemon("newcomer", BIN / "minirm-node", "--name", "node1", "--work-dir", "x")
    newcomer.start()
    newcomer.wait_for_log("keeps trying")
    cluster.thaw("node1")
    assert newcomer.wait() == 2
    cluster.ledger.open("go")
    cluster.run("wait", job)


def test_an_agent_with_bad_settings_says_which(make_cluster):
    cluster = make_cluster(rms=1, nodes=0)

    def refusal(name="n", work_dir="n", **settings):
        config = cluster.configure("n", settings)
        return second_agent(cluster, name, work_dir, env={"MINIRM_CONFIG": str(config)})

    assert "--name" in refusal(name="../up")
    assert "work directory cluster.key/n: Not a directory" in refusal(work_dir="cluster.key/n")
    assert "no user 'no-such-user'" in refusal(**{"node.run-as": "no-such-user"})
    cluster.run("key", "create", "other.key")
    assert "key" in refusal(**{"cluster.key-file": "other.key"}).splitlines()[-1]
    if os.geteuid() != 0:
        assert "only root" in refusal(**{"node.run-as": "root"})
        return
    assert "needs node.run-as" in refusal(**{"node.run-as": None})
    (cluster.dir / "open").mkdir()
    (cluster.dir / "open").chmod(0o777)
    assert "tamper" in refusal(work_dir="open", **{"node.run-as": "nobody"})


def test_an_agent_takes_no_orders_from_a_lower_epoch_than_it_has_obeyed(cluster):
    cluster.stop("node1")
    with (cluster.dir / "node1/ledger").open("r+b") as ledger:
        (obeyed,) = struct.unpack("=32xQ", ledger.read(40))
        assert obeyed == cluster.epoch()
        ledger.seek(32)
        ledger.write(struct.pack("=Q", obeyed + 1))
    job = cluster.submit(*cluster.ledger.task("a"))
    cluster.start("node1")
    cluster["node1"].wait_for_log("taking no orders")
    holds_for(0.5, lambda: not cluster.ledger.runs(), "nothing ran")
    cluster.run("ha", "failover")
    cluster.run("wait", job)


def test_tasks_of_an_earlier_store_finish_and_leave_nothing(make_cluster):
    cluster = make_cluster(rms=1)
    old = cluster.submit(*cluster.ledger.task("old", gate="go", then="echo old; touch finished"))
    cluster.ledger.wait_for("old")
    cluster.stop("rm1")
    cluster.run("ha", "format", "--confirm", cluster.id)
    cluster.start("rm1")
    new = cluster.submit(*cluster.ledger.task("new", then="echo new"))
    assert new == old
    cluster.run("wait", new)
    (output,) = os.listdir(cluster.dir / "node1/output")
    cluster.ledger.open("go")
    wait_until((cluster.dir / "finished").exists, "the old task to finish")
    wait_until(lambda: os.listdir(cluster.dir / "node1/output") == [output], "its output to go")
    assert cluster.run("logs", new).stdout == "new\n"


def test_a_cut_off_task_runs_on_and_is_killed_once_its_retry_is_known(make_cluster):
    first = "[ $MINIRM_ATTEMPT != 1 ] || { trap 'touch stopped; exit 9' TERM; sleep 600 & wait; }"
    cluster, job = first_attempt_on_node1(
        make_cluster, lambda cluster: cluster.ledger.task("a", then=first), retries=1
    )
    cluster.network.drop("node1")
    cluster.run("wait", job)
    cluster.wait_node("node1", "LOST")
    assert not (cluster.dir / "stopped").exists()

    cluster.network.heal()
    cluster.network.reset("node1")
    wait_until((cluster.dir / "stopped").exists, "the first attempt to be stopped")
    cluster.wait_node("node1", "UP")
    wait_until(lambda: vcores_used(cluster) == 0, "the books to balance")
    (task,) = cluster.status(job)["tasks"]
    assert (task["state"], task["attempt"], task["node"]) == ("SUCCEEDED", 2, "node2")
    assert task["exit_code"] == 0


@pytest.mark.parametrize("fault", ["drop", "freeze", "kill"])
def test_no_retry_overlaps_a_task_that_stops_if_cut_off(make_cluster, fault):
    cluster, job = first_attempt_on_node1(
        make_cluster,
        lambda cluster: cluster.ledger.task("a", then=EXCLUSIVE),
        retries=1,
        stop_if_cut_off=True,
    )
    getattr(cluster.network if fault == "drop" else cluster, fault)("node1")
    cluster.run("wait", job)
    assert [run.node for run in cluster.ledger.runs()] == ["node1", "node2"]


def test_a_task_that_stops_if_cut_off_outlives_failovers_and_restarts(make_cluster):
    cluster = make_cluster(settings={"node.lost-after": "5s"})
    job = cluster.submit(*cluster.ledger.task("a", gate="go"), stop_if_cut_off=True)
    cluster.ledger.wait_for("a")
    cluster.kill(cluster.active(), "node1")
    cluster.start("node1")
    holds_for(6, lambda: task_states(cluster, job) == ["RUNNING"], "the task runs")
    cluster.ledger.open("go")
    cluster.run("wait", job)


def test_an_outage_of_all_rms_loses_no_node(make_cluster):
    cluster = make_cluster(settings=SHORT_WAIT)
    job = cluster.submit(*cluster.ledger.task("a", gate="go"), tasks=2, retries=1)
    cluster.ledger.wait_for(count=2)
    cluster.kill(*cluster.rms)
    holds_for(3.5, lambda: cluster["node1"].running, "the agent runs")
    cluster.start(*cluster.rms)
    cluster.wait_ready()
    cluster.ledger.open("go")
    cluster.run("wait", job)
    cluster.ledger.assert_ran_once(["a"], tasks=2)


def test_many_full_nodes_are_lost_together_with_all_their_tasks(make_cluster):
    cluster = make_cluster(nodes=0, settings={"node.lost-after": "6s"})
    swarm = cluster.spawn(BUILD / "tests/bench/swarm", cluster.config, 100)
    assert swarm.stdout.readline(), "the simulated agents did not register"
    swarm.send_signal(signal.SIGSTOP)
    job = cluster.submit("true", tasks=10_000)
    wait_until(lambda: {node["state"] for node in cluster.json("nodes")} == {"LOST"}, "the loss")
    assert vcores_used(cluster) == 0
    assert set(task_states(cluster, job)) <= {"LOST", "PENDING"}


def test_the_books_are_right_after_a_takeover(make_cluster):
    cluster = make_cluster(nodes=2)
    cluster.run("drain", "node2")
    cluster.submit(*cluster.ledger.task("first", gate="go"), tasks=4)
    cluster.ledger.wait_for(count=4)
    cluster.kill(cluster.active())
    cluster.submit(*cluster.ledger.task("second"), tasks=4)
    cluster.wait_node("node1", "UP")
    cluster.wait_node("node2", "DRAINING")
    holds_for(0.5, lambda: not cluster.ledger.runs("second"), "the full node got no more")
    assert vcores_used(cluster) == 4
    cluster.ledger.open("go")
    cluster.run("wait", "--all")
    assert vcores_used(cluster) == 0
    assert {run.node for run in cluster.ledger.runs()} == {"node1"}


def test_a_broken_node_does_not_eat_a_sweep(make_cluster):
    cluster = make_cluster(rms=1, nodes=2, start=False)
    (cluster.dir / "tools").mkdir()
    (cluster.dir / "tools/solver").symlink_to("/bin/sh")
    cluster["node2"].env = {"PATH": f"{cluster.dir}/tools:{cluster.env['PATH']}"}
    cluster.start("rm1", "node1", "node2")
    cluster.wait_ready()
    cluster.run("wait", cluster.submit("solver", *cluster.ledger.task("a")[1:], tasks=50))
    cluster.ledger.assert_ran_once(["a"], tasks=50)
    assert {(run.node, run.attempt) for run in cluster.ledger.runs()} == {("node2", 1)}


@pytest.mark.root
def test_a_full_disk_declines_new_tasks_and_loses_no_result(make_cluster):
    cluster = make_cluster(rms=1, start=False)
    agent = cluster["node1"]
    # The small disk lasts as long as this process's mounts.
    mount = "mkdir node1 && mount -t tmpfs -o size=1m tmpfs node1 && echo && exec sleep 600"
    holder = cluster.spawn("unshare", "--mount", "sh", "-c", mount)
    assert holder.stdout.readline()
    agent.argv = ["nsenter", "--mount", "--target", holder.pid, *agent.argv]
    cluster.start("rm1", "node1")
    job = cluster.submit(*cluster.ledger.task("a", gate="go", then="seq 100000; exit 3"))
    cluster.ledger.wait_for("a")

    filler = Path(f"/proc/{holder.pid}/root{cluster.dir}/node1/filler")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(2 << 20))
    waiting = cluster.submit(*cluster.ledger.task("b"))
    wait_until(lambda: "disk is full" in cluster.run("nodes").stdout, "the problem to show")
    cluster.kill("node1")
    cluster.ledger.open("go")
    cluster.start("node1")
    cluster.wait_job(job, "FAILED")
    (task,) = cluster.status(job)["tasks"]
    assert task["exit_code"] == 3
    assert "could not keep all of the output" in task["reason"]
    assert "output is missing" in cluster.run("logs", job, status=1).stderr
    assert cluster.status(waiting)["state"] != "SUCCEEDED"

    filler.unlink()
    cluster.run("wait", waiting)
    assert [run.attempt for run in cluster.ledger.runs("b")] == [1]
