"""minirm ha watch."""

import fcntl
import json
import os
import pty
import re
import signal
import struct
import termios

from harness import QUICK_FAILOVER, wait_until


def watch_into_file(cluster, name, *options):
    path = cluster.dir / name
    with path.open("w") as out:
        cluster.background("ha", "watch", *options, stdout=out)
    return path


def test_piped_it_prints_a_line_for_each_change(cluster):
    old, (new,) = cluster.active(), cluster.standbys()
    lines, objects = watch_into_file(cluster, "text"), watch_into_file(cluster, "json", "--json")

    def expect(words, **fields):
        wait_until(lambda: re.search(rf"(?m)^\S+\.\d{{3}}Z {words}", lines.read_text()), words)
        wait_until(lambda: any(fields.items() <= each.items() for each in changes()), str(fields))

    def changes():
        return [json.loads(line) for line in objects.read_text().split("\n")[:-1]]

    epoch = cluster.epoch()
    expect(f"{old} is active, epoch {epoch}$", kind="rm", id=old, state="active", epoch=epoch)
    expect("node node1 is UP$", kind="node", name="node1", state="UP")
    expect("jobs: none$", kind="jobs")
    cluster.kill(old)
    expect(f"{old} is unreachable", id=old, state="unreachable")
    expect(f"{new} is active, epoch {epoch + 1}$", id=new, state="active")
    expect(rf"failover {old} -> {new}, epoch {epoch + 1}: crash, took [\d.]+ms", cause="crash")
    cluster.run("run", "--", "true")
    expect("jobs: 1 succeeded$")
    cluster.stop("node1")
    cluster.wait_node("node1", "UNREACHABLE")
    cluster.run("nodes", "remove", "node1")
    expect("node node1 was removed$", name="node1", state="REMOVED")

    # It sits out an outage, and does not tell again what it has told.
    cluster.kill(new)
    expect(f"{new} is unreachable", id=new, state="unreachable")
    cluster.start(new)
    expect(f"failover .*{new}, epoch {epoch + 2}", kind="failover", to=new, epoch=epoch + 2)
    for words in ["jobs: 1 succeeded", "was removed", f"failover {old} -> {new}"]:
        assert lines.read_text().count(words) == 1


def test_on_a_terminal_it_shows_the_takeover_from_a_frozen_active(make_cluster, cleanup):
    cluster = make_cluster(settings=QUICK_FAILOVER)
    cluster.submit_many([{"command": ["true"], "vcores": 9}] * 30)
    cluster.submit("sleep", 999, name="\x1b]0;title\x07\n", vcores=2)
    screen, terminal = pty.openpty()
    cleanup.callback(os.close, screen)
    cleanup.callback(os.close, terminal)
    fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("4H", 20, 80, 0, 0))
    watch = cluster.background("ha", "watch", stdout=terminal, env={"NO_COLOR": "1"})

    def frames():
        unread = b""
        while True:
            *whole, unread = (unread + os.read(screen, 65536)).split(b"\x1b[J")
            yield from (re.sub(r"\x1b\[(H|K|\?7[hl])", "", frame.decode()) for frame in whole)

    shown = frames()
    frame = next(frame for frame in shown if "RUNNING" in frame and "2/4 vcores" in frame)
    assert "\x1b" not in frame and "title" in frame
    assert frame.count("\n") == 19

    old, (new,) = cluster.active(), cluster.standbys()
    cluster.freeze(old)
    story = rf"(?s){new} is active.*{old} +unreachable.*{old} -> {new}  silence"
    next(frame for frame in shown if re.search(story, frame))
    watch.send_signal(signal.SIGINT)
    assert watch.wait() == -signal.SIGINT


def test_it_ends_with_its_reader_or_on_a_wrong_key(make_cluster):
    cluster = make_cluster(rms=1, nodes=0)
    watch = cluster.background("ha", "watch")
    watch.stdout.readline()
    watch.stdout.close()
    cluster.submit("true")
    assert watch.wait() == 128 + signal.SIGPIPE and watch.stderr.read() == ""

    cluster.run("key", "create", "other.key")
    stranger = cluster.configure("stranger", {"cluster.key-file": "other.key"})
    assert "key" in cluster.run("ha", "watch", "--config", stranger, status=2).stderr
