"""run and logs: a job's output and exit status reach the user whole."""

import os
import pty
import random
import signal

import psutil
import pytest

from harness import holds_for, wait_until


def test_run_keeps_the_streams_apart_and_exits_as_the_job_did(cluster):
    result = cluster.run("run", "sh", "-c", "printf out; printf err >&2; exit 7", status=7)
    assert (result.stdout, result.stderr) == ("out", "err")
    logs = cluster.run("logs", 1)
    assert (logs.stdout, logs.stderr) == ("out", "err")

    assert "signal 9" in cluster.run("run", "sh", "-c", "kill -9 $$", status=137).stderr
    assert "time limit" in cluster.run("run", "--timeout", "50ms", "sleep", 99, status=143).stderr
    assert "no-such-program" in cluster.run("run", "no-such-program", status=None).stderr
    assert "job 1" in cluster.run("run", "--after", 1, "true", status=125).stderr


def test_output_is_live(cluster):
    task = cluster.ledger.task("a", gate="go", then="echo last")
    run = cluster.background("run", "sh", "-c", 'echo first; "$@"', "sh", *task)
    assert run.stdout.readline() == "first\n"
    follower = cluster.background("logs", "-f", 1)
    assert follower.stdout.readline() == "first\n"
    assert cluster.run("logs", 1).stdout == "first\n"
    cluster.ledger.open("go")
    for reader in (run, follower):
        assert (reader.stdout.read(), reader.wait()) == ("last\n", 0)


def test_a_stream_has_no_gap_or_repeat_through_failovers_and_a_restart_of_the_agent(cluster):
    data = random.Random(1).randbytes(12 << 20)
    (cluster.dir / "data").write_bytes(data)
    task = cluster.ledger.task("a", gate="go", then="cat data >&2")
    run = cluster.background("run", "sh", "-c", 'cat data; "$@" 2>&1', "sh", *task, text=False)

    received = run.stdout.read(2 << 20)
    for _ in range(3):
        active = cluster.active()
        cluster.kill(active)
        received += run.stdout.read(2 << 20)
        cluster.start(active)
        cluster.wait_ready()
    cluster.kill("node1")
    cluster.start("node1")
    cluster.ledger.open("go")
    received += run.stdout.read()
    assert (run.wait(), len(received), received == data * 2) == (0, 2 * len(data), True)
    cluster.ledger.assert_ran_once(["a"])


def test_those_who_have_their_job_sit_out_an_outage(cluster, cleanup):
    task = cluster.ledger.task("a", gate="go", then="echo last")
    command = ["sh", "-c", 'echo first; "$@"', "sh", *task]
    readers = [cluster.background("run", "--patience", "3s", *command)]
    assert readers[0].stdout.readline() == "first\n"
    screen, terminal = pty.openpty()
    cleanup.callback(os.close, screen)
    cleanup.callback(os.close, terminal)
    waiter = cluster.background(
        "wait", "--patience", "3s", 1, stderr=terminal, env={"TERM": "xterm"}
    )
    readers.append(cluster.background("logs", "-f", "--patience", "3s", 1))
    assert readers[1].stdout.readline() == "first\n"
    everyone = [*readers, waiter]
    assert b"tasks" in os.read(screen, 4096)  # its progress: it has the job too

    cluster.kill(*cluster.rms)
    holds_for(4, lambda: all(each.poll() is None for each in everyone), "all are waiting")
    cluster.ledger.open("go")
    cluster.start(*cluster.rms)
    assert [each.wait() for each in everyone] == [0, 0, 0]
    assert [reader.stdout.read() for reader in readers] == ["last\n"] * 2


@pytest.mark.unsanitized
def test_a_stalled_reader_costs_no_memory(cluster):
    size = 128 << 20
    run = cluster.background("run", "head", "-c", size, "/dev/zero", text=False)
    received = len(run.stdout.read(1))
    cluster.run("wait", 1)
    for pid in (run.pid, cluster[cluster.active()].pid, cluster["node1"].pid):
        assert psutil.Process(pid).memory_info().rss < size / 4
    while piece := run.stdout.read(1 << 20):
        received += len(piece)
    assert (received, run.wait()) == (size, 0)


def test_run_shows_every_attempt_and_logs_the_one_asked_for(cluster):
    script = "echo $MINIRM_ATTEMPT; test $MINIRM_ATTEMPT = 3"
    assert cluster.run("run", "--retries", 5, "sh", "-c", script).stdout == "1\n2\n3\n"
    assert cluster.run("logs", 1).stdout == "3\n"
    assert cluster.run("logs", "--attempt", 2, 1).stdout == "2\n"
    assert cluster.run("logs", "-f", "--attempt", 1, 1).stdout == "1\n"
    assert "attempt" in cluster.run("logs", "--attempt", 4, 1, status=1).stderr


def test_tasks_are_shown_in_order_and_the_first_failure_gives_the_status(cluster):
    script = (
        "i=$MINIRM_TASK_INDEX; [ $((i % 50)) = 0 ] && echo $i; exit $((i >= 280 ? i - 277 : 0))"
    )
    expected = "0\n50\n100\n150\n200\n250\n"
    assert cluster.run("run", "--tasks", 300, "sh", "-c", script, status=3).stdout == expected
    assert cluster.run("logs", 1).stdout == expected
    assert cluster.run("logs", "--task", 100, 1).stdout == "100\n"
    assert "300" in cluster.run("logs", "--task", 300, 1, status=1).stderr


def test_output_can_go_to_files_beside_the_task(cluster):
    (cluster.dir / "100%" / "out").mkdir(parents=True)
    options = {"tasks": 2, "chdir": "100%", "output": "out/%j.%t.log"}
    job = cluster.submit("sh", "-c", "echo $MINIRM_TASK_INDEX; echo err >&2", **options)
    cluster.run("wait", job)
    written = {path.name: path.read_text() for path in cluster.dir.glob("100%/out/*")}
    assert written == {f"{job}.0.log": "0\nerr\n", f"{job}.1.log": "1\nerr\n"}
    assert "out/%j.%t.log" in cluster.run("logs", job).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_kills_the_job_and_shows_its_last_words(cluster, number):
    script = 'trap "echo bye; exit" TERM; echo ready; while :; do sleep 1 & wait; done'
    run = cluster.background("run", "sh", "-c", script)
    assert run.stdout.readline() == "ready\n"
    run.send_signal(number)
    assert (run.stdout.read(), run.wait()) == ("bye\n", 128 + number)
    assert cluster.status(1)["state"] == "KILLED"


def test_an_interrupt_gets_through_while_the_reader_is_stalled(cluster):
    run = cluster.background("run", "sh", "-c", "head -c 4M /dev/zero; sleep 1000")
    run.stdout.read(1)
    run.send_signal(signal.SIGINT)
    cluster.wait_job(1, "KILLED")
    wait_until(lambda: run.send_signal(signal.SIGINT) or run.poll(), "a second interrupt to end it")
    assert run.returncode in (130, -signal.SIGINT)  # a third may strike it on its way out


def test_an_interrupt_with_no_rm_to_hear_it_says_that_the_job_runs_on(cluster):
    run = cluster.background("run", "sh", "-c", "echo ready; sleep 1000")
    run.stdout.readline()
    cluster.kill(*cluster.rms)
    wait_until(lambda: run.send_signal(signal.SIGINT) or run.poll(), "a second interrupt to end it")
    assert (run.returncode, "minirm kill 1" in run.stderr.read()) == (130, True)


def test_a_closed_pipe_ends_run_and_its_job_but_only_logs_itself(cluster):
    chatter = ["sh", "-c", "while echo y; do sleep 0.05; done"]
    job = cluster.submit(*chatter)
    for words in (["logs", "-f", job], ["run", *chatter]):
        reader = cluster.background(*words)
        assert reader.stdout.readline() == "y\n"
        reader.stdout.close()
        assert (reader.wait(), reader.stderr.read()) == (128 + signal.SIGPIPE, "")
    assert [each["state"] for each in cluster.json("list")] == ["RUNNING", "KILLED"]


def test_run_says_why_it_waits(cluster):
    blocker = cluster.submit(*cluster.ledger.task("a", gate="go"))
    run = cluster.background("run", "--after", blocker, "echo", "ran")
    assert f"job {blocker}" in run.stderr.readline()
    assert cluster.run("logs", blocker + 1).stdout == ""
    cluster.ledger.open("go")
    assert (run.stdout.read(), run.wait()) == ("ran\n", 0)


def test_output_that_went_with_its_node_is_reported_missing(cluster):
    cluster.run("run", "echo", "hello")
    cluster.stop("node1")
    cluster.wait_node("node1", "UNREACHABLE")
    assert "node1" in cluster.run("logs", 1, status=1).stderr
