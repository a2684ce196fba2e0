"""What a node does for one task: how it starts, what it may use, and how it ends."""

import os
import pwd
import resource
import signal

import psutil
import pytest

from harness import wait_until

# A shell and a daemon, in a session of its own, that both ignore SIGTERM.
STUBBORN = "trap '' TERM; (setsid sh -c 'echo $$ >>pids; exec sleep 600' &); echo $$ >>pids; "
WAIT_FOR_DAEMON = 'until [ "$(wc -l <pids)" = 2 ]; do sleep 0.01; done; '


@pytest.fixture
def node(make_cluster):
    """One RM and one node."""
    return make_cluster(rms=1, settings={"node.kill-grace": "300ms"})


def only_task(cluster, job):
    (task,) = cluster.status(job)["tasks"]
    return task


def noted_processes(cluster, count):
    """Those whose ids tasks have written to `pids`."""
    path = cluster.dir / "pids"
    wait_until(lambda: path.exists() and path.read_text().count("\n") >= count, "process ids")
    return [psutil.Process(int(word)) for word in path.read_text().split()]


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def restart_agent(cluster, *wrapper, settings=None):
    agent = cluster["node1"]
    agent.stop()
    agent.argv = [*wrapper, *agent.argv]
    cluster.configure("node1", settings)
    agent.start()
    agent.wait_for_log("registered", count=2)


def test_a_task_inherits_nothing_from_a_carelessly_started_agent(node):
    node["node1"].env = {"CLOUD_SECRET": "x", "LANG": "en_GB.UTF-8"}
    careless = (
        "trap '' HUP USR1; ulimit -Sn 333; exec env --block-signal=USR2 \"$@\" 7</ </dev/zero"
    )
    restart_agent(node, "sh", "-c", careless, "sh")
    node.submit("sh", "-c", "echo $$ >pids; exec sleep 600")
    (task,) = noted_processes(node, 1)
    wait_until(lambda: task.name() == "sleep" and task.status() == psutil.STATUS_SLEEPING)
    assert sorted(os.listdir(f"/proc/{task.pid}/fd")) == ["0", "1", "2"]
    assert os.readlink(f"/proc/{task.pid}/fd/0") == "/dev/null"
    assert task.rlimit(resource.RLIMIT_NOFILE)[0] == 333
    assert os.getsid(task.pid) == task.pid

    masks = node.run("run", "--", "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status").stdout
    assert masks.split() == ["SigBlk:", "0" * 16, "SigIgn:", "0" * 16]

    lines = node.run("run", "--env", "A=b c", "--", "env").stdout.splitlines()
    environment = dict(line.split("=", 1) for line in lines)
    me = pwd.getpwuid(os.geteuid())
    assert environment == {
        **{name: node.env[name] for name in ("PATH", "LC_ALL", "TZ") if name in node.env},
        "A": "b c",
        "HOME": me.pw_dir,
        "LANG": "en_GB.UTF-8",
        "LOGNAME": me.pw_name,
        "PWD": str(node.dir),
        "SHELL": me.pw_shell,
        "USER": me.pw_name,
        "MINIRM_ATTEMPT": "1",
        "MINIRM_JOB_ID": "3",
        "MINIRM_NODE": "node1",
        "MINIRM_TASK_COUNT": "1",
        "MINIRM_TASK_INDEX": "0",
    }


def test_a_kill_ends_daemons_that_ignore_sigterm(node):
    job = node.submit("sh", "-c", STUBBORN + "sleep 600")
    processes = noted_processes(node, 2)
    node.run("kill", job)
    wait_until(lambda: only_task(node, job)["exit_code"] == 128 + signal.SIGKILL, "SIGKILL")
    assert all(map(is_gone, processes))


def test_each_process_of_a_killed_task_gets_sigterm_first_even_if_stopped(make_cluster):
    cluster = make_cluster(rms=1, settings={"node.kill-grace": "10m"})
    tidy = "trap 'echo $0 tidied; exit 7' TERM; echo $$ >>pids; kill -STOP $$"
    script = 'setsid sh -c "$0" daemon & exec sh -c "$0" main'
    job = cluster.submit("sh", "-c", script, tidy)
    processes = noted_processes(cluster, 2)
    wait_until(lambda: all(each.status() == psutil.STATUS_STOPPED for each in processes))
    cluster.run("kill", job)
    wait_until(lambda: only_task(cluster, job)["exit_code"] == 7, "its own exit")
    assert sorted(cluster.run("logs", job).stdout.splitlines()) == ["daemon tidied", "main tidied"]


def test_daemons_end_with_the_main_process_whose_status_stands(node):
    node.run("run", "--", "sh", "-c", STUBBORN + WAIT_FOR_DAEMON + "exit 5", status=5)
    assert not any(psutil.pid_exists(int(pid)) for pid in (node.dir / "pids").read_text().split())


def test_a_time_limit_holds_while_the_agent_is_down(node):
    job = node.submit("sh", "-c", "echo $$ >pids; exec sleep 600", timeout="2s")
    wait_until((node.dir / "pids").exists)
    node.kill("node1")
    wait_until(lambda: not [p for p in node.processes() if p.pid != node["rm1"].pid], "its end")
    node.start("node1")
    node.wait_job(job, "FAILED")
    assert "time limit of 2s" in node.status(job)["reason"]


def hog(megabytes, then):
    return ["/usr/bin/python3", "-c", f"import os, time; m = b'x' * ({megabytes} << 20); {then}"]


def test_the_memory_limit_is_on_the_whole_tree_and_counts_shared_pages_once(node):
    both = '"$@" & "$@"'
    over = node.submit("sh", "-c", both, "sh", *hog(40, "time.sleep(600)"), memory="64M")
    forks = "os.fork(); os.fork(); time.sleep(1)"
    within = node.submit(*hog(40, forks), memory="64M")
    node.wait_job(over, "FAILED")
    assert "memory limit of 64" in node.status(over)["reason"]
    node.run("wait", within)


@pytest.mark.parametrize("victim", ["supervisor", "guard and supervisor"])
def test_a_killed_supervisor_loses_its_task_and_leaves_no_process(node, victim):
    alone = victim == "supervisor"
    script = STUBBORN + WAIT_FOR_DAEMON if alone else ""
    script += "echo said; echo $$ >>pids; exec sleep 600"
    job = node.submit("sh", "-c", script)
    processes = noted_processes(node, 3 if alone else 1)
    wait_until(lambda: node.run("logs", job).stdout)
    supervisor = processes[-1].parent()
    if not alone:
        supervisor.parent().kill()
    supervisor.kill()
    node.wait_job(job, "FAILED")
    assert only_task(node, job)["state"] == "LOST"
    if alone:
        assert all(map(is_gone, processes))
    wait_until(lambda: all(map(is_gone, processes)), "the task to die")
    assert node.run("logs", job).stdout == "said\n"
    node.run("run", "--", "true")


# Runs `sleep` as the process id in its argument, by clone3() with set_tid.
AS_PID = """
import ctypes, os, signal, sys
pid = ctypes.c_int(int(sys.argv[1]))
arguments = (ctypes.c_uint64 * 11)(0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, ctypes.addressof(pid), 1)
child = ctypes.PyDLL(None).syscall(435, arguments, ctypes.sizeof(arguments))
if child == 0:
    os.setsid(), os.closerange(0, 3), os.execvp("sleep", ["sleep", "600"])
sys.exit(child < 0)
"""


@pytest.mark.root
def test_no_stranger_is_signalled_when_process_ids_are_reused(node):
    job = node.submit("sh", "-c", "echo $$ >pids; exec sleep 600")
    (task,) = noted_processes(node, 1)
    family = [task, *task.parents()[:2]]
    node.kill("node1")
    family[1].kill()
    strangers = []
    for process in family:
        command = ["/usr/bin/python3", "-c", AS_PID, process.pid]
        wait_until(lambda c=command: node.execute(*c, status=None).returncode == 0, "a free id")
        strangers.append(psutil.Process(process.pid))
    node.run("kill", job)
    node.start("node1")
    wait_until(lambda: node.json("nodes")[0]["vcores_used"] == 0, "the task to be settled")
    node.run("run", "--", "true")
    assert not any(map(is_gone, strangers))


def test_a_scratch_directory_is_private_and_removed(node):
    script = "ls -A; [ . -ef $PWD ] && printenv PWD; stat -c %a .; "
    script += "mkdir -p a/b; ln -s $0 a/link; chmod 0 a"
    where, mode = node.run("run", "--scratch", "--", "sh", "-c", script, node.dir).stdout.split()
    assert where.startswith(f"{node.dir}/node1/") and mode == "700"
    assert not os.path.exists(where)
    assert node.config.exists()


def test_an_output_file_gets_both_streams_of_every_attempt(node):
    script = "echo out $MINIRM_ATTEMPT; echo err >&2; [ $MINIRM_ATTEMPT = 2 ]"
    job = node.submit("sh", "-c", script, tasks=2, retries=1, output="a/b/%j.%t.100%%.log")
    node.run("wait", job)
    for index in range(2):
        text = (node.dir / f"a/b/{job}.{index}.100%.log").read_text()
        assert text == "out 1\nerr\nout 2\nerr\n"
    assert not list((node.dir / "node1/output").iterdir())


def test_a_task_that_cannot_start_names_the_cause(node):
    (node.dir / "plain").write_text("touch ran\n")
    (node.dir / "no-interpreter").write_text("touch ran\n")
    (node.dir / "no-interpreter").chmod(0o755)
    os.mkfifo(node.dir / "fifo")
    cases = [
        ({"command": ["no-such-program"]}, 127, "no-such-program: No such file"),
        ({"command": ["echo hi"]}, 127, "a word of its own"),
        ({"command": ["plain"], "env": {"PATH": str(node.dir)}}, 126, "plain: Permission denied"),
        ({"command": ["./no-interpreter"]}, 126, "must start with #!"),
        ({"command": ["true"], "chdir": "/no/such/place"}, 126, "directory /no/such/place"),
        ({"command": ["true"], "output": "plain/log"}, 126, "plain/log: Not a directory"),
        ({"command": ["true"], "output": "fifo"}, 126, "output file"),
    ]
    jobs = node.submit_many(line for line, _, _ in cases)
    node.run("wait", *jobs, status=1)
    for job, (_, exit_code, reason) in zip(jobs, cases, strict=True):
        assert reason in node.status(job)["reason"]
        assert only_task(node, job)["exit_code"] == exit_code
    assert not (node.dir / "ran").exists()


def test_output_is_live_and_goes_on_through_a_restart_of_the_agent(node):
    script = 'echo first >/dev/stdout; "$@"; echo second >/dev/stdout; seq 300000 >&2'
    with (node.dir / "stderr").open("w") as stderr:
        command = ["sh", "-c", script, "sh", *node.ledger.task("a", gate="go")]
        follower = node.background("logs", "-f", node.submit(*command), stderr=stderr)
    assert follower.stdout.readline() == "first\n"
    node.kill("node1")
    node.ledger.open("go")
    node.start("node1")
    assert follower.stdout.read() == "second\n"
    assert (node.dir / "stderr").read_text().endswith("".join(f"{n}\n" for n in range(1, 300001)))


def test_output_is_removed_with_its_job_and_silence_leaves_no_file(make_cluster):
    cluster = make_cluster(rms=1, settings={"jobs.keep-finished": 2})
    for command in (["echo", "dropped"], ["echo", "kept"], ["true"]):
        cluster.run("run", "--", *command)

    def kept():
        assert cluster.run("logs", 2).stdout == "kept\n"  # this also ends the agent's poll
        return [name for _, _, names in os.walk(cluster.dir / "node1/output") for name in names]

    wait_until(lambda: len(kept()) == 1, "one file to go")
    assert len(kept()) == 1


@pytest.mark.root
def test_tasks_of_another_user_get_only_that_users_rights(make_cluster):
    cluster = make_cluster(rms=1, settings={"node.run-as": "nobody"})
    nobody = pwd.getpwnam("nobody")
    identity = cluster.run("run", "--scratch", "--", "sh", "-c", "touch f; id >/dev/stdout").stdout
    assert identity == cluster.execute("id", "nobody").stdout

    for forbidden in (
        "cat cluster.key",
        "cat node1/ledger",
        "mv node1/ledger node1/moved",
        "ls node1/output",
        "ls node1/supervisors",
        "ls node1/scratch",
        "cat /proc/$PPID/environ",
        "kill -0 $PPID",
    ):
        refusal = cluster.run("run", "--", "sh", "-c", f"! {forbidden}").stderr
        assert "Permission denied" in refusal or "not permitted" in refusal

    (cluster.dir / "private").mkdir(mode=0o700)
    (cluster.dir / "theirs").mkdir()
    os.chown(cluster.dir / "theirs", nobody.pw_uid, -1)
    (cluster.dir / "theirs/link").symlink_to(cluster.dir / "private/file")
    for options in ({"chdir": "private"}, {"output": "private/log"}, {"output": "theirs/link"}):
        job = cluster.submit("echo", "x", **options)
        cluster.wait_job(job, "FAILED")
        assert "Permission denied" in cluster.status(job)["reason"]
    assert not list((cluster.dir / "private").iterdir())
    cluster.run("wait", cluster.submit("echo", "x", output="theirs/new/log"))
    assert (cluster.dir / "theirs/new/log").stat().st_uid == nobody.pw_uid
