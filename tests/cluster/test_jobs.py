"""The job and node commands, as a user sees them."""

import getpass
import json
import os
import pty
import re
import subprocess

import pytest

from harness import Relays, Trap, wait_until

HOSTILE = "a\x1b[2J\nminirmd: forged\r\x9b\u202e"


def ids(cluster, *filters):
    return [job["id"] for job in cluster.json("list", *filters)]


def task_states(cluster, job):
    return {task["index"]: task["state"] for task in cluster.status(job)["tasks"]}


def wait_on_terminal(cluster, cleanup, *words, until=b"tasks"):
    """Starts `minirm wait`, and returns it with what it has drawn once that includes `until`."""
    screen, terminal = pty.openpty()
    cleanup.callback(os.close, screen)
    waiter = cluster.background("wait", *words, stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    drawn = b""
    while until not in drawn:
        drawn += os.read(screen, 4096)
    return waiter, drawn


def test_a_job_is_submitted_awaited_and_described(cluster):
    job = cluster.submit("/bin/echo", "it's here", memory="64m", priority=-3, timeout="2H")
    assert cluster.json("wait", job)["succeeded"]

    status = cluster.status(job)
    expected = {
        "id": job,
        "name": "echo",
        "state": "SUCCEEDED",
        "queue": "default",
        "user": getpass.getuser(),
        "priority": -3,
        "memory_bytes": 64 << 20,
        "timeout_ms": 7_200_000,
        "command": ["/bin/echo", "it's here"],
    }
    assert {key: status[key] for key in expected} == expected
    [task] = status["tasks"]
    assert (task["index"], task["node"], task["attempt"], task["exit_code"]) == (0, "node1", 1, 0)

    shown = cluster.run("status", job).stdout
    assert "/bin/echo 'it'\\''s here'" in shown
    assert re.search(r"^0 +SUCCEEDED +node1 +1 +0 ", shown, re.M)
    assert json.loads(cluster.run("submit", "--json", "true").stdout) == {"id": job + 1}


def test_arguments_pass_through_no_shell(cluster):
    words = [b"$HOME", b"a b", b"", b"*", b"--json", b"\xff\n", b"x" * 100_000, b"y" * 100_000]
    result = cluster.run("run", "--", "printf", r"%s\0", *words, text=False)
    assert result.stdout.split(b"\0")[:-1] == words


def test_a_task_gets_the_variables_that_were_asked_for(cluster):
    def variables(*options):
        out = cluster.run("run", *options, "--", "env", "-0", env={"A": "1", "B": "2"}).stdout
        return dict(entry.split("=", 1) for entry in out.split("\0")[:-1])

    base = variables()
    assert "A" not in base
    assert (base["MINIRM_TASK_INDEX"], base["MINIRM_TASK_COUNT"]) == ("0", "1")
    assert (base["MINIRM_ATTEMPT"], base["MINIRM_NODE"]) == ("1", "node1")
    named = variables("--env", "A", "--env", "C=x", "--env", "C=y=z")
    assert (named["A"], named.get("B"), named["C"]) == ("1", None, "y=z")
    copied = variables("--env", "B=mine", "--copy-env")
    assert (copied["A"], copied["B"]) == ("1", "mine")


def test_a_task_runs_where_it_was_told_to_or_not_at_all(cluster):
    (cluster.dir / "sub").mkdir()
    assert cluster.run("run", "pwd").stdout == f"{cluster.dir}\n"
    assert cluster.run("run", "--chdir", "sub", "pwd").stdout == f"{cluster.dir}/sub\n"
    assert cluster.run("run", "--scratch", "ls", "-A").stdout == ""
    missing = cluster.run("run", "--chdir", "gone", "pwd", status=None)
    assert (missing.stdout, missing.returncode >= 125) == ("", True)
    assert f"{cluster.dir}/gone" in missing.stderr


def test_a_large_array_shows_its_failures_and_reruns_only_those(cluster):
    script = "test -e mended || test $((MINIRM_TASK_INDEX % 25)) != 7"
    job = cluster.submit(*cluster.ledger.task("a", then=script), tasks=60)
    cluster.run("wait", job, status=1)

    brief = cluster.run("status", job).stdout
    assert "57 succeeded, 3 failed" in brief
    assert re.findall(r"^(\d+) +[A-Z]+ ", brief, re.M) == ["7", "32", "57"]
    assert len(re.findall(r"^\d+ +[A-Z]+ ", cluster.run("status", "--all", job).stdout, re.M)) == 60

    (cluster.dir / "mended").touch()
    again = int(cluster.run("rerun", "--key", "again", job).stdout)
    assert cluster.json("rerun", "--key", "again", job) == {"id": again}
    cluster.run("wait", again)
    assert task_states(cluster, again) == dict.fromkeys([7, 32, 57], "SUCCEEDED")
    assert sorted(run.task for run in cluster.ledger.runs() if run.job == again) == [7, 32, 57]
    assert cluster.run("rerun", again, status=1).stdout == ""


def test_status_and_list_have_every_row_of_many_pages(make_cluster):
    cluster = make_cluster(nodes=0)
    array = cluster.submit("true", tasks=25_000)
    assert list(task_states(cluster, array)) == list(range(25_000))
    assert len(cluster.run("status", array).stdout.splitlines()) < 20

    jobs = [array, *cluster.submit_many([{"command": ["true"]}] * 12_000)]
    assert ids(cluster) == jobs
    assert len(cluster.run("list").stdout.splitlines()) == 1 + len(jobs)
    assert ids(cluster, "--last", 1500) == jobs[:-1501:-1]
    assert cluster.json("kill", *jobs) == {"already_ended": []}
    assert cluster.json("wait", *jobs, status=1)["jobs"]["killed"] == len(jobs)


def test_list_filters_by_state_queue_and_name(make_cluster):
    cluster = make_cluster(settings={"queue.night.weight": 1})
    assert ids(cluster) == []
    good, bad = cluster.submit("true", name="x"), cluster.submit("false", queue="night")
    cluster.run("wait", "--all", status=1)
    waiting = cluster.submit("true", vcores=99, name="x")

    assert ids(cluster, "--state", "failed") == [bad]
    assert ids(cluster, "--state", "PENDING,succeeded") == [good, waiting]
    assert ids(cluster, "--queue", "night") == [bad]
    assert ids(cluster, "--name", "x", "--state", "pending") == [waiting]
    assert "pending, running" in cluster.run("list", "--state", "done", status=2).stderr
    assert "no queue 'nihgt'" in cluster.run("list", "--queue", "nihgt", status=2).stderr


def test_a_killed_job_is_killed_at_once_and_settles_when_its_tasks_stop(cluster):
    task = cluster.ledger.task("slow", gate="go")
    job = cluster.submit("sh", "-c", 'trap "" TERM; "$@"', "sh", *task)
    cluster.ledger.wait_for("slow")
    cluster.run("kill", job, 999, status=1)
    assert cluster.status(job)["state"] == "RUNNING"

    cluster.run("kill", job)
    assert cluster.status(job)["state"] == "KILLED"
    cluster.ledger.open("go")
    assert "KILLED" in cluster.run("wait", job, status=1).stderr
    assert cluster.status(job)["settled"]

    done = cluster.submit("true")
    cluster.run("wait", done)
    assert "already ended" in cluster.run("kill", done).stderr
    assert cluster.status(done)["state"] == "SUCCEEDED"


def test_racing_submissions_with_one_key_make_one_job(cluster):
    task = cluster.ledger.task("once")
    racers = [cluster.background("submit", "--key", "k", "--", *task) for _ in range(6)]
    [job] = {int(racer.communicate()[0]) for racer in racers}
    cluster.run("wait", job)
    cluster.kill(cluster.active())
    assert cluster.submit(*task, key="k") == job
    assert "key" in cluster.run("submit", "--key", "k", "--", "false", status=None).stderr
    assert ids(cluster) == [job]
    cluster.ledger.assert_ran_once(["once"])


def test_the_oldest_finished_jobs_are_dropped_and_their_ids_never_return(make_cluster):
    cluster = make_cluster(settings={"jobs.keep-finished": 2})
    jobs = []
    for _ in range(4):
        jobs.append(cluster.submit("true"))
        cluster.run("wait", jobs[-1])
    wait_until(lambda: ids(cluster) == jobs[2:], "the first two to be dropped")
    assert "keep-finished" in cluster.run("status", jobs[0], status=1).stderr
    cluster.kill(cluster.active())
    assert cluster.submit("true") > jobs[-1]


@pytest.mark.parametrize(("ending", "status"), [("true", 0), ("false", 1)])
def test_a_wait_counts_a_job_that_was_dropped_meanwhile(make_cluster, cleanup, ending, status):
    cluster = make_cluster(settings={"jobs.keep-finished": 1})
    early = cluster.submit(*cluster.ledger.task("early", gate="early", then=ending))
    late = cluster.submit(*cluster.ledger.task("late", gate="late"))
    waiters = [
        wait_on_terminal(cluster, cleanup, *words)[0] for words in (["--all"], [early, late])
    ]
    cluster.ledger.open("early")
    cluster.run("wait", early, status=status)
    cluster.run("run", "true")
    wait_until(lambda: early not in ids(cluster), "the early job to be dropped")
    cluster.kill(cluster.active())
    cluster.ledger.open("late")
    assert [waiter.wait() for waiter in waiters] == [status, status]


def test_a_submission_that_is_never_answered_prints_the_key_that_settles_it(make_cluster):
    cluster = make_cluster(rms=1)
    feeder = cluster.background("submit", "--file", "-", "--patience", "3s", stdin=subprocess.PIPE)
    line = json.dumps({"command": ["true"]}) + "\n"
    feeder.stdin.write(line)
    feeder.stdin.flush()
    first = int(feeder.stdout.readline())

    cluster.freeze("rm1")
    _, complaint = feeder.communicate(line)
    assert feeder.returncode == 3
    key = re.search(r"outcome is unknown.*--key (\w+)", complaint)[1]
    cluster.thaw("rm1")
    again = cluster.run("submit", "--file", "-", "--key", key, input=line * 2).stdout
    assert list(map(int, again.split())) == ids(cluster) == [first, first + 1]


def test_a_resend_whose_job_may_have_been_dropped_makes_no_second_job(make_cluster):
    cluster = make_cluster(rms=1, network=Relays(), settings={"jobs.keep-finished": 1})
    network, direct = cluster.network, ["--config", cluster.dir / "rm1.conf"]
    storing = network.trap("rm1", Trap(lambda request: b"the-key" in request.body, then="drop"))
    submit = cluster.background("submit", "--key", "the-key", *cluster.ledger.task("once"))
    storing.wait()
    network.refuse("client")
    network.heal("rm1", "zk")
    network.reset("rm1", "zk")

    cluster.run(*direct, "wait", 1)
    cluster.run(*direct, "run", "true")
    wait_until(lambda: cluster.run(*direct, "status", 1, status=None).returncode, "job 1 to go")
    network.heal()
    printed, complaint = submit.communicate()
    assert (submit.returncode, printed, "unknown" in complaint) == (1, "", True)
    cluster.ledger.assert_ran_once(["once"])


def test_a_drained_node_finishes_its_tasks_and_gets_no_more(cluster):
    running = cluster.submit(*cluster.ledger.task("a", gate="go"), vcores=3)
    cluster.ledger.wait_for("a")
    drain = cluster.background("drain", "--wait", "node1")
    assert "waiting for 1 task" in drain.stderr.readline()
    [node] = cluster.json("nodes")
    assert (node["state"], node["vcores"], node["vcores_used"]) == ("DRAINING", 4, 3)
    assert re.search(r"node1 +DRAINING +1 +3/4", cluster.run("nodes").stdout)

    held = cluster.submit("true")
    cluster.ledger.open("go")
    assert drain.wait() == 0
    assert [cluster.status(job)["state"] for job in (running, held)] == ["SUCCEEDED", "PENDING"]
    assert cluster.json("undrain", "node1")["state"] == "UP"
    cluster.run("wait", held)


def test_a_wait_for_a_drain_fails_if_the_node_is_undrained(cluster):
    cluster.submit(*cluster.ledger.task("a", gate="go"))
    drain = cluster.background("drain", "--wait", "node1")
    assert "waiting for 1 task" in drain.stderr.readline()
    cluster.run("undrain", "node1")
    cluster.ledger.open("go")
    assert ("undrained" in drain.stderr.read(), drain.wait()) == (True, 1)
    assert cluster.json("nodes")[0]["state"] == "UP"


def test_only_a_node_whose_agent_has_stopped_can_be_removed(cluster):
    cluster.run("nodes", "remove", "node1", status=1)
    assert "node9" in cluster.run("drain", "node9", status=1).stderr
    cluster.stop("node1")
    cluster.wait_node("node1", "UNREACHABLE")
    cluster.run("nodes", "remove", "node1")
    assert cluster.json("nodes") == []
    cluster.start("node1")
    cluster.wait_node("node1", "UP")


def test_wait_draws_progress_only_on_a_terminal(cluster, cleanup):
    task = cluster.ledger.task("a", gate="go")
    job = cluster.submit("sh", "-c", '[ $MINIRM_TASK_INDEX = 0 ] || "$@"', "sh", *task, tasks=2)
    piped = cluster.background("wait", job)
    half = b"] 1/2 tasks: 1 running, 1 succeeded"
    watcher, drawn = wait_on_terminal(cluster, cleanup, job, until=half)
    assert b"\n" not in drawn
    cluster.ledger.open("go")
    assert (watcher.communicate()[0], watcher.returncode) == ("", 0)
    assert (*piped.communicate(), piped.returncode) == ("", "", 0)


def test_a_hostile_name_stays_text(cluster):
    job = cluster.submit(HOSTILE, name=HOSTILE.encode() + b"\xff")
    results = [cluster.run("wait", job, status=1, text=False)]
    for command in (["list"], ["status", job], ["list", "--json"], ["status", job, "--json"]):
        results.append(cluster.run(*command, text=False))
    texts = [(result.stdout + result.stderr).decode() for result in results]
    assert all("forged" in text for text in texts)
    for text in [*texts, *map(cluster.log, cluster.daemons)]:
        assert not re.search("[\x1b\r\x9b\u202e]|^minirmd: forged", text, re.M)
    assert cluster.status(job)["name"] == HOSTILE + "\ufffd"


def test_a_failed_write_is_an_error(cluster):
    job = cluster.submit("echo", "hello")
    cluster.run("wait", job)
    with open("/dev/full", "w") as full:
        for command in (["list"], ["status", job], ["logs", job], ["nodes"], ["submit", "true"]):
            assert "No space left" in cluster.run(*command, stdout=full, status=1).stderr
        cluster.run("run", "echo", stdout=full, status=125)


@pytest.fixture
def stopped(make_cluster):
    """A configuration whose RMs do not run: what is refused here needed no RM."""
    return make_cluster(start=False, format=False)


def test_wrong_input_is_refused_before_any_rm_is_asked(stopped):
    for words, cause in [
        (["submit"], "needs a command"),
        (["submit", "--file", "x", "true"], "not both"),
        (["submit", "--tasks", "0", "true"], "--tasks"),
        (["submit", "--memory", "lots", "true"], "--memory"),
        (["submit", "--timeout", "5", "true"], "--timeout"),
        (["submit", "--chdir", "/", "--scratch", "true"], "keep one"),
        (["submit", "--env", "MINIRM_TOKEN", "true"], "secret"),
        (["submit", "--env", "NEVER_SET", "true"], "not set"),
        (["submit", "--retrys", "1", "true"], "--retries"),
        (["wait"], "--all"),
        (["wait", "--all", "1"], "--all"),
        (["status", "abc"], "not a job id"),
        (["kill"], "job id"),
        (["logs", "--task", "-1", "1"], "--task"),
        (["drain"], "one node"),
    ]:
        result = stopped.run(*words, status=2)
        assert (result.stdout, cause in result.stderr) == ("", True), result.stderr
    stopped.run("run", "--tasks", "0", "true", status=125)


def test_without_an_active_commands_give_up_after_their_patience(stopped):
    for words in (["submit", "true"], ["list", "--json"], ["wait", 1], ["logs", "-f", 1]):
        result = stopped.run("--patience", "200ms", *words, status=3)
        assert result.stdout == ""
        assert "unknown" not in result.stderr
    stopped.run("run", "--patience", "200ms", "true", status=125)
