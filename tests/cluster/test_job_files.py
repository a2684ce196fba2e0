"""submit --file."""

import json
import re
import signal
import subprocess


def line(name, **fields):
    return json.dumps({"command": ["true"], "name": name, **fields}) + "\n"


def names(cluster):
    return [job["name"] for job in cluster.json("list")]


def submit(cluster, content, *options, **run_options):
    path = cluster.dir / "jobs.jsonl"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return cluster.run("submit", "--file", path.name, *options, **run_options)


def test_ids_come_in_order_and_a_failover_repeats_no_job(make_cluster):
    cluster = make_cluster(nodes=0)
    wanted = [str(number) for number in range(30_000)]
    (cluster.dir / "jobs.jsonl").write_text("".join(map(line, wanted)))
    submitter = cluster.background("submit", "--file", "jobs.jsonl")
    active = cluster.active()
    printed = submitter.stdout.readline()  # the ids outgrow the pipe, so it has more to send
    cluster.kill(active)
    printed += submitter.stdout.read()
    assert submitter.wait() == 0
    listed = [(job["id"], job["name"]) for job in cluster.json("list")]
    assert listed == list(zip(map(int, printed.split()), wanted, strict=True))


def test_a_slow_feeder_gets_each_id_before_it_writes_the_next_line(cluster):
    feeder = cluster.background("submit", "--file", "-", stdin=subprocess.PIPE)
    for name in "abc":
        feeder.stdin.write(line(name))
        feeder.stdin.flush()
        assert cluster.status(int(feeder.stdout.readline()))["name"] == name
        if name == "a":
            cluster.kill(cluster.active())
    feeder.stdin.close()
    assert feeder.wait() == 0


def test_an_interrupted_feeder_says_how_far_it_got(cluster):
    feeder = cluster.background("submit", "--file", "-", "--key", "K", stdin=subprocess.PIPE)
    feeder.stdin.write(line("a") + line("half")[:10])
    feeder.stdin.flush()
    assert feeder.stdout.readline() == "1\n"
    feeder.send_signal(signal.SIGINT)
    assert feeder.wait() == 130
    assert re.search("up to line 1 .* --key K", feeder.stderr.read())


def test_a_file_saved_on_windows_means_the_same(cluster):
    content = '\ufeff{"Command": ["true"], "NAME": "é"}\r\n\r\n  \r\n' + line("b").rstrip()
    printed = json.loads(submit(cluster, content, "--json").stdout)
    assert printed == [{"id": 1, "line": 1}, {"id": 2, "line": 4}]
    assert names(cluster) == ["é", "b"]
    assert "UTF-8" in submit(cluster, content.encode("utf-16"), status=2).stderr
    assert "no jobs" in submit(cluster, "\r\n").stderr


def test_options_are_defaults_for_the_lines(cluster):
    show = ["sh", "-c", "echo $A$B"]
    content = line("a", command=show) + line("b", command=show, tasks=1, env={"B": "own"})
    printed = submit(cluster, content, "--tasks", 2, "--env", "A=1", "--env", "B=2").stdout
    assert [cluster.run("logs", "-f", job).stdout for job in printed.split()] == [
        "12\n12\n",
        "1own\n",
    ]


def test_a_named_file_with_bad_lines_names_each_and_submits_nothing(make_cluster):
    cluster = make_cluster(nodes=0, settings={"queue.night.weight": 1})
    content = line("good", key="k", queue="Night") * 2000 + "".join(
        [
            line("x", retrys=1),
            "{oops\n",
            line("x", queue="nihgt"),
            line("x", key="k", command=["false"]),
        ]
    )
    result = submit(cluster, content, status=2)
    for fault in ["2001: .*'retries'", "2002: not JSON", "2003: .*'night'", "2004: line 1 has"]:
        assert re.search(f"jobs.jsonl:{fault}", result.stderr), result.stderr
    piped = cluster.run("submit", "--file", "/dev/stdin", input=content, status=2)
    assert (result.stdout, piped.stdout, names(cluster)) == ("", "", [])
    assert "missing.jsonl" in cluster.run("submit", "--file", "missing.jsonl", status=2).stderr
    assert "directory" in cluster.run("submit", "--file", ".", status=2).stderr


def test_a_stream_stops_at_its_first_bad_line_and_can_be_taken_up_again(make_cluster):
    cluster = make_cluster(nodes=0)
    stored = 0
    for bad in ("{oops\n", line("refused by the RM", after=999_999)):
        head, tail = line("head") * 1500, line("tail") * 1500
        result = cluster.run("submit", "--file", "-", input=head + bad + tail, status=None)
        assert (result.returncode != 0, "stdin:1501: " in result.stderr) == (True, True)
        assert names(cluster)[stored:] == ["head"] * 1500

        key = re.search(r"--key (\w+)", result.stderr)[1]
        again = submit(cluster, head + line("mended") + tail, "--key", key)
        assert again.stdout.startswith(result.stdout)
        stored += 3001
        assert len(names(cluster)) == stored


def test_line_n_gets_the_key_and_n(cluster):
    first = submit(cluster, line("a") + line("a") + line("c", key="own"), "--key", "K").stdout
    assert len(set(first.split())) == 3
    again = [
        cluster.submit("true", name="a", key="K/2"),
        cluster.submit("true", name="c", key="own"),
    ]
    assert again == list(map(int, first.split()[1:]))


def test_large_jobs_are_spread_over_calls(make_cluster):
    cluster = make_cluster(nodes=0)
    content = line("big", env={"A": "x" * 250_000}) * 24
    assert len(submit(cluster, content).stdout.split()) == 24


def test_a_full_queue_refuses_the_rest_and_names_its_limit(make_cluster):
    cluster = make_cluster(nodes=0, settings={"jobs.max-queued": 5})
    result = submit(cluster, line("a") * 50, status=None)
    assert (result.returncode != 0, len(result.stdout.split())) == (True, 5)
    assert re.search("jobs.jsonl:6: .*max-queued", result.stderr)
