"""The limits of docs/security.md, most at ten times their size, under caps on memory and CPU time.

`tests/run bench limits` tries those that take too long for that here.
"""

import contextlib
import json
import re
import resource
import signal
import socket
import struct

import psutil
import pytest

from harness import DEADLINE, QUICK_FAILOVER, wait_until
from harness.flood import (
    Flood,
    Load,
    cap,
    costly_loads,
    field,
    fill,
    new_nodes,
    new_tokens,
    numbers,
    submission,
)

pytestmark = pytest.mark.unsanitized

CAPPED_COMMAND = ("prlimit", f"--data={64 << 20}", "--cpu=2", "minirm")
HADOOP_PREAMBLE = b"hrpc\x09\0\0"
HALF_A_TLS_HELLO = b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03"


@pytest.fixture
def capped(make_cluster):
    """Makes a cluster whose RMs die past the caps. It has a Hadoop port, and a submit token."""

    def make(megabytes=256, files=None, **options):
        cluster = make_cluster(**{"rms": 1, "nodes": 0, "start": False} | options)
        cluster.yarn = {rm: cluster.network.reserve() for rm in cluster.rms}
        for rm in cluster.rms:
            cluster.configure(rm, {f"rm.{rm}.yarn": cluster.yarn[rm]})
            cluster[rm].argv[:0] = ["prlimit", f"--nofile={files}"] if files else []
            cluster.start(rm)
            cap(cluster[rm].pid, megabytes, cpu_seconds=60)
        created = cluster.json("token", "create", "--user", "eve", "--role", "submit")
        cluster.token = created["token"]
        cluster.start(*cluster.nodes)
        cluster.wait_ready()
        return cluster

    return make


@pytest.fixture
def connect(cleanup):
    """Opens that many connections, says `opening` on each, and leaves them open."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def open_many(address, count, opening=b""):
        sockets = []
        for _ in range(count):
            sockets.append(cleanup.enter_context(socket.create_connection(address, DEADLINE)))
            with contextlib.suppress(ConnectionError):
                sockets[-1].sendall(opening)
        return sockets

    return open_many


def last_words(connection):
    """What the RM sends before it closes the connection."""
    words = b""
    with contextlib.suppress(ConnectionError):
        while piece := connection.recv(1 << 16):
            words += piece
    return words


def refusal(cluster, *args):
    message = cluster.execute(*CAPPED_COMMAND, *args, status=2).stderr
    assert len(message) < 2000
    return message


# Files


def test_each_limit_on_a_line_of_a_job_file_is_named(make_cluster):
    cluster = make_cluster(start=False, format=False)
    for name, value, limit in [
        ("name", "n" * 2560, 256),
        ("key", "k" * 2560, 256),
        ("queue", "q" * 1280, 128),
        ("tasks", 10_000_000, 1_000_000),
        ("vcores", 10_000_000, 1_000_000),
        ("retries", 1000, 100),
        ("after", list(range(1, 10_001)), 1000),
        ("env", {"BIG": "x" * 1_000_000}, 256 << 10),
        ("command", ["x" * (20 << 20)], 2 << 20),
    ]:
        (cluster.dir / "big").write_text(json.dumps({"command": ["true"], name: value}))
        assert re.search(rf"big:1: .*\b{limit}\b", refusal(cluster, "submit", "--file", "big"))


def test_each_limit_on_the_configuration_is_named(sandbox):
    for text, limit in [
        ("; ten bytes\n" * (1 << 20), 1 << 20),
        ("[node]\nrun-as = " + "x" * 1_000_000, 128 << 10),
        ("[cluster]\nid = " + "x" * 1280, 128),
        ("".join(f"[rm.r{n}]\naddress = h{n}:1\n" for n in range(90)), 9),
        ("".join(f"[queue.q{n}]\nweight = 2\n" for n in range(10_000)), 1000),
    ]:
        (sandbox.dir / "big").write_text(text)
        assert re.search(rf"limit \w+ {limit}\b", refusal(sandbox, "list", "--config", "big"))


# Requests


def test_the_rm_checks_each_limit_on_a_request_itself(capped):
    cluster = capped()
    for method, request, limit in [
        ("submit", submission(field(12, "A=" + "x" * (2560 << 10))), 256 << 10),
        ("submit", submission(field(2, "n" * 2560)), 256),
        ("submit", submission(key="k" * 2560), 256),
        ("submit", submission(field(3, 10_000_000)), 1_000_000),
        ("submit", submission(field(4, 10_000_000)), 1_000_000),
        ("submit", submission(field(9, 1000)), 100),
        ("submit", submission(numbers(8, [1] * 10_000)), 1000),
        ("submit", submission() * 10_000, 1000),
        ("submit", submission(numbers(8, [1] * 1000)) * 100, 10_000),
        ("submit", field(1, b"") * 2_000_000, 32 << 20),
        ("kill", numbers(1, [1] * 100_000), 10_000),
        ("wait", numbers(1, [1] * 100_000), 10_000),
    ]:
        with Flood(cluster, Load(method, request), cluster.token) as flood:
            flood.wait_for(rf"limit .*\b{limit}\b")
    assert cluster.json("list") == []


def test_a_large_frame_is_refused_by_its_length(capped, connect):
    cluster = capped()
    opening = HADOOP_PREAMBLE + struct.pack("!I", 40 << 20)
    (connection,) = connect(cluster.yarn["rm1"], 1, opening)
    assert b"past the limit of 4194304" in last_words(connection)


def test_the_largest_request_does_not_drop_the_zookeeper_connection(capped):
    cluster = capped(rms=2)
    ports = {address.port for address in cluster.zookeeper.addresses.values()}

    def links():
        ends = [end for rm in cluster.rms for end in psutil.Process(cluster[rm].pid).connections()]
        return {end.laddr for end in ends if end.raddr and end.raddr.port in ports}

    before = links()
    largest = field(12, "A=" + "x" * ((256 << 10) - 40))
    request = b"".join(submission(largest, key=str(number)) for number in range(15))
    with Flood(cluster, Load("submit", request)) as flood:
        flood.wait_for("^ok")
    assert (len(before), links()) == (2, before)
    cluster.kill(cluster.active())
    assert len(cluster.json("list")) == 15


# What the store holds


@pytest.mark.parametrize(
    ("setting", "value", "padding", "fit"),
    [("max-queued", 100, 0, 100), ("max-size", "1M", 105_000, 10)],
)
def test_a_full_queue_names_its_limit_and_has_room_again(capped, setting, value, padding, fit):
    cluster = capped(rms=2, settings={f"jobs.{setting}": value})
    job = {"command": ["true", "x" * padding]}
    (cluster.dir / "jobs").write_text((json.dumps(job) + "\n") * 10 * fit)
    assert f"jobs.{setting}" in refusal(cluster, "submit", "--file", "jobs")
    cluster.kill(cluster.active())
    assert f"jobs.{setting}" in cluster.run("submit", "true", status=1).stderr
    cluster.run("kill", *range(1, fit + 1))
    assert cluster.submit_many([job] * fit)[0] == fit + 1


def test_large_finished_jobs_are_dropped_early(capped):
    cluster = capped(settings={"jobs.max-size": "1M"})
    for _ in range(10):
        cluster.run("kill", *cluster.submit_many([{"command": ["true", "x" * 100_000]}] * 10))
    wait_until(lambda: cluster.json("list")[0]["id"] == 91, "all but 1M of jobs to be dropped")
    assert "jobs.max-size" in cluster.run("status", 90, status=1).stderr


def test_a_file_of_jobs_that_wait_for_many_is_spread_over_calls(capped):
    cluster = capped()
    first = cluster.submit_many([{"command": ["true"]}] * 1000)
    assert len(cluster.submit_many([{"command": ["true"], "after": first}] * 30)) == 30


def test_tokens_and_nodes_are_limited(capped):
    cluster = capped()
    for load, command, limit in [
        (new_tokens(), ["token", "list"], 10_000),
        (new_nodes(cluster), ["nodes"], 20_000),
    ]:
        with Flood(cluster, load) as flood:
            flood.wait_for(f"{limit}.* limit|limit of {limit}")
        assert len(cluster.json(*command)) == limit


# Connections


def test_jobs_run_beside_2000_idle_and_2000_half_open_connections(capped, connect):
    cluster = capped(rms=2, nodes=1, settings=QUICK_FAILOVER)
    active, epoch = cluster.active(), cluster.epoch()
    address = cluster.addresses[active]
    with Flood(cluster, Load("list", connections=2000, calls=0)) as idle:
        idle.wait_for("connected")
        strangers = connect(address, 1000) + connect(address, 1000, HALF_A_TLS_HELLO)
        cluster.run("run", "--tasks", 20, "true")
        assert {last_words(connection) for connection in strangers} == {b""}
        assert "limit of 5s for a handshake" in cluster.log(active)
        assert len(psutil.Process(cluster[active].pid).connections()) > 2000
    assert cluster.epoch() == epoch


def test_no_kind_of_caller_can_take_the_connections_of_another(capped, connect):
    cluster = capped(nodes=1, files=512)  # so 64 strangers, 32 with tokens and 16 of Hadoop's
    connect(cluster.addresses["rm1"], 640)
    oldest = connect(cluster.yarn["rm1"], 160, HADOOP_PREAMBLE)[0]
    assert b"limit of 16 connections from Hadoop clients" in last_words(oldest)
    with Flood(cluster, Load("summary", connections=320), cluster.token) as flood:
        flood.wait_for("limit of 32 connections from holders of tokens")
        cluster.run("run", "true")
    with Flood(cluster, Load("summary", connections=3520, calls=0)) as flood:
        flood.wait_for("limit of 352 connections from holders of the cluster key")
    assert "unreachable" not in cluster.log("rm1")


def test_calls_in_flight_are_limited_and_leave_room_for_the_key(capped):
    cluster = capped(nodes=1)
    job = cluster.submit("true", vcores=1000)
    waits = Load("wait", numbers(1, [job]) + field(3, 30_000), connections=65, calls=10_240)
    with Flood(cluster, waits, cluster.token) as flood:
        flood.wait_for("limit of 65536 calls in flight from holders of tokens")
        cluster.run("run", "true")


# Greed


def test_no_greedy_or_stalled_client_causes_a_failover_or_holds_up_jobs(capped, make_zookeeper):
    cluster = capped(
        zookeeper=make_zookeeper(), megabytes=512, rms=2, nodes=1, settings=QUICK_FAILOVER
    )
    fill(cluster)
    active, epoch = cluster.active(), cluster.epoch()
    for name, load in costly_loads().items():
        with Flood(cluster, load, cluster.token) as flood:
            flood.wait_for("^ok|limit of calls")
            cluster.run("run", "--patience", "20s", "true")
            flood.process.send_signal(signal.SIGSTOP)
            cluster.run("run", "--patience", "20s", "true")
        assert cluster.epoch() == epoch, name
    assert "unreachable" not in cluster.log(active)
