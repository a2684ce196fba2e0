"""The RMs' HTTP port: the page's calls, YARN's REST, metrics and probes."""

import contextlib
import fcntl
import os
import re
import socket

import pytest

from harness import BIN, QUICK_FAILOVER, Relays, wait_until
from harness.web import WebCluster, read_answer, send_request

SECRET = "hunter2"
ODD_NAME = '<img src=x onerror=alert(1)> "\\ \u202e\x1b[31m\n# TYPE é'
APPS = "/ws/v1/cluster/apps"
FILES = ["/", "/page.css", "/page.js", "/icon.svg"]
FOR_ANY_RM = [*FILES, "/api/state", "/api/jobs", "/metrics", "/health", "/ws/v1/cluster/info"]
FOR_THE_ACTIVE = [
    "/cluster",
    "/ws/v1/cluster",
    "/ws/v1/cluster/metrics",
    "/ws/v1/cluster/nodes",
    "/ws/v1/cluster/nodes/node1:0",
    f"{APPS}?limit=9",
    *(f"{APPS}/application_0_000{job}{tail}" for job in range(1, 7) for tail in ("", "/state")),
]
PATHS = [*FOR_ANY_RM, *FOR_THE_ACTIVE, "/isActive"]


@pytest.fixture
def make_web(cleanup, zookeeper):
    return lambda **options: cleanup.enter_context(WebCluster(zookeeper, **options))


@pytest.fixture(scope="module")
def web(zookeeper):
    """A cluster that tests only read. Jobs 1 to 6 end up in every state, and are full of SECRET."""
    settings = {"http.hosts": "rm.example.com", "queue.etl.weight": 3}
    with WebCluster(zookeeper, settings=settings) as cluster:
        (cluster.dir / SECRET).mkdir()
        hidden = {"env": f"KEY={SECRET}", "chdir": SECRET, "output": f"{SECRET}/%j.%t"}
        cluster.submit("echo", SECRET, name="done", queue="etl", **hidden)
        cluster.submit("sh", "-c", f"echo {SECRET} >&2; exit 1", name=ODD_NAME, **hidden)
        cluster.submit(f"/{SECRET}/missing")
        cluster.run("wait", "--all", status=1)
        cluster.submit("sh", "-c", f"sleep 999; {SECRET}", name="busy", tasks=2, **hidden)
        cluster.submit("echo", SECRET, name="huge", vcores=99, **hidden)
        cluster.run("kill", cluster.submit("echo", SECRET, name="unwanted", vcores=99))
        cluster.wait_job(4, "RUNNING")
        cluster.leader, (cluster.standby,) = cluster.active(), cluster.standbys()
        wait_until(lambda: cluster.metrics(cluster.standby)['minirm_jobs{state="killed"}'])
        yield cluster
        cluster.run("kill", 4)


def app_ids(web, query=""):
    return [app["jobId"] for app in web.get(web.leader, f"{APPS}?{query}").json["apps"]["app"]]


def test_the_active_serves_every_path_and_a_standby_points_there(web):
    for path in PATHS:
        assert web.get(web.leader, path).status == 200, path
        assert web.get(web.leader, path, method="HEAD").status == 200, path
    for path in FOR_ANY_RM:
        assert web.get(web.standby, path).status == 200, path
    for path in FOR_THE_ACTIVE:
        answer = web.get(web.standby, path)
        assert (answer.status, answer.headers["Location"]) == (307, web.url(web.leader) + path)
    assert web.get(web.leader, "/isActive").text == "I am Active!"
    answer = web.get(web.standby, "/isActive")
    assert (answer.status, answer.text) == (405, "I am not Active!")


def test_no_path_shows_a_command_its_environment_or_its_output(web):
    assert SECRET in web.status(3)["reason"]
    for rm in web.rms:
        for path in PATHS:
            assert SECRET not in web.get(rm, path).text, path
        assert web.get(rm, f"/api/jobs?search={SECRET}").json["jobs"] == []


def test_nothing_can_be_changed(web):
    for method in ("PUT", "POST", "DELETE", "PATCH"):
        for path in PATHS:
            answer = web.get(web.leader, path, method=method)
            assert (answer.status, answer.headers["Allow"]) == (405, "GET, HEAD")
    kill = {"method": "PUT", "body": '{"state": "KILLED"}'}
    assert "read-only" in web.get(web.leader, f"{APPS}/application_0_0004/state", **kill).text
    assert web.status(4)["state"] == "RUNNING"


def test_only_the_rms_own_names_are_answered(web):
    for host in ["localhost:1", "LOCALHOST", "[::1]:80", "RM.example.com", socket.gethostname()]:
        assert web.get(web.leader, "/health", headers={"Host": host}).status == 200, host
    for host in ["other.example", "127.0.0.1.example", "localhost.example", "x.rm.example.com", ""]:
        for path in [*PATHS, "/nothing"]:
            answer = web.get(web.leader, path, headers={"Host": host})
            assert answer.status == 403 and "http.hosts" in answer.text, (host, path)


def test_only_a_page_from_an_rm_may_read_across_origins(web):
    def allowed(origin):
        answer = web.get(web.leader, "/api/state", headers={"Origin": origin})
        return answer.headers["Access-Control-Allow-Origin"]

    port = web.http[web.standby].port
    assert allowed(web.url(web.standby)) == web.url(web.standby)
    assert allowed(f"http://localhost:{port}") == f"http://localhost:{port}"
    for origin in ["null", "http://127.0.0.1:1", f"http://other.example:{port}"]:
        assert allowed(origin) is None


def test_the_page_needs_nothing_from_elsewhere(web):
    for path in FILES:
        answer = web.get(web.standby, path)
        assert "default-src 'self'" in answer.headers["Content-Security-Policy"]
        assert not re.search(r"https?://(?!www.w3.org/2000/svg)", answer.text)


def test_a_name_stays_text(web):
    jobs = web.get(web.leader, "/api/jobs?search=%3CIMG")
    assert [job["name"] for job in jobs.json["jobs"]] == [ODD_NAME]
    assert jobs.body.isascii() and jobs.headers["X-Content-Type-Options"] == "nosniff"
    # YARN's clients print what they are given, so for them control characters are spelled out.
    name = web.get(web.leader, f"{APPS}/application_0_0002").json["app"]["name"]
    assert name.startswith("<img src=x") and name.isprintable()
    assert "img" not in web.get(web.leader, "/metrics").text


def test_bad_requests_are_named(web):
    for path, status, words in [
        ("/nothing", 404, "nothing at this path"),
        ("/../page.js", 404, "nothing at this path"),
        (f"{APPS}/application_0_0099", 404, "not found"),
        (f"{APPS}/%FF%3Cb%3E", 400, "not an id"),
        (f"{APPS}?limit=-1", 400, "limit"),
        (f"{APPS}?states=dozing", 400, "RUNNING"),
        ("/ws/v1/cluster/nodes/node9:0", 404, "no node node9"),
        ("/api/jobs?from=x", 400, "from"),
    ]:
        answer = web.get(web.leader, path)
        assert answer.status == status, path
        assert words in answer.json["RemoteException"]["message"], path


def test_rest_has_yarns_shapes(web):
    def get(path, rm=web.leader):
        return web.get(rm, f"/ws/v1/cluster/{path}").json

    assert get("info")["clusterInfo"]["haState"] == "ACTIVE"
    assert get("info", web.standby)["clusterInfo"]["haState"] == "STANDBY"
    counts = {"appsSubmitted": 6, "appsCompleted": 1, "appsFailed": 2, "appsKilled": 1}
    counts |= {"appsPending": 1, "appsRunning": 1, "containersAllocated": 2, "activeNodes": 1}
    counts |= {"allocatedVirtualCores": 2, "availableVirtualCores": 2, "totalVirtualCores": 4}
    assert counts.items() <= get("metrics")["clusterMetrics"].items()
    (node,) = get("nodes")["nodes"]["node"]
    assert (node["id"], node["state"], node["numContainers"]) == ("node1:0", "RUNNING", 2)
    assert get("nodes?states=lost") == {"nodes": {"node": []}}
    done = {"name": "done", "queue": "etl", "state": "FINISHED", "finalStatus": "SUCCEEDED"}
    assert (done | {"progress": 100}).items() <= get("apps/application_0_0001")["app"].items()
    assert get("apps/application_0_0005/state") == {"state": "ACCEPTED"}


def test_lists_are_filtered(web):
    for query, ids in {
        "": [6, 5, 4, 3, 2, 1],
        "limit=2": [6, 5],
        "states=running,FAILED": [4, 3, 2],
        "finalStatus=UNDEFINED": [5, 4],
        "states=RUNNING&finalStatus=KILLED": [],
        "queue=root.etl": [1],
        "user=no-such-user": [],
        "applicationTypes=MAPREDUCE": [],
        "startedTimeEnd=1": [],
    }.items():
        assert app_ids(web, query) == ids, query
    for query, ids in {"state=failed&from=2": [2], "search=USY": [4], "search=5": [5]}.items():
        assert [job["id"] for job in web.get(web.standby, f"/api/jobs?{query}").json["jobs"]] == ids


def test_both_rms_have_metrics(web):
    active, standby = web.metrics(web.leader), web.metrics(web.standby)
    assert (active["minirm_active"], active["minirm_standby_ready"]) == (1, 0)
    assert (standby["minirm_active"], standby["minirm_standby_ready"]) == (0, 1)
    batches = active["minirm_batch_changes_count"]
    assert active["minirm_commit_duration_seconds_count"] >= batches > 0
    for metrics in (active, standby):
        assert metrics["minirm_epoch"] == web.epoch()
        assert metrics['minirm_jobs{state="failed"}'] == 2
        assert metrics['minirm_nodes{state="up"}'] == 1
        assert metrics['minirm_queue_vcores_used{queue="default"}'] == 2
        assert metrics["minirm_loop_turn_cpu_seconds_count"] > 0


def test_a_long_list_comes_whole_and_an_unread_one_holds_nothing_up(make_web):
    cluster = make_web(rms=1, nodes=0)
    ids = cluster.submit_many([{"command": ["true"], "name": "x" * 250}] * 10_000)
    with contextlib.closing(send_request(cluster.http["rm1"], APPS)):
        apps = cluster.get("rm1", APPS).json["apps"]["app"]
        assert [app["jobId"] for app in apps] == ids[::-1]
        page = cluster.get("rm1", "/api/jobs").json
        assert page["next"] == page["jobs"][-1]["id"] - 1
        cluster.stop("rm1")


def claims_the_lead(path, answer):
    if path == "/metrics":
        return "\nminirm_active 1" in answer.text
    if path == "/api/state":
        return answer.json["active"]
    if path == "/ws/v1/cluster/info":
        return answer.json["clusterInfo"]["haState"] == "ACTIVE"
    return answer.status == 200


CLAIMS = ["/isActive", "/metrics", "/api/state", "/ws/v1/cluster/info", APPS]


def test_a_deposed_rm_never_says_that_it_is_active(make_web):
    """It is cut off, so it cannot learn the truth, and believes that it leads for 5 minutes."""
    settings = {**QUICK_FAILOVER, "zookeeper.session-timeout": "5m"}
    cluster = make_web(nodes=0, network=Relays(), settings=settings)
    old = cluster.active()
    assert all(claims_the_lead(path, cluster.get(old, path)) for path in CLAIMS)

    cluster.freeze(old)
    cluster.network.drop(old)
    (new,) = set(cluster.rms) - {old}
    wait_until(lambda: cluster.get(new, "/isActive").status == 200)
    waiting = {path: send_request(cluster.http[old], path) for path in CLAIMS}
    cluster.thaw(old)
    assert [path for path in CLAIMS if claims_the_lead(path, read_answer(waiting[path]))] == []
    assert cluster.get(old, "/health").status == 503

    cluster.network.heal()
    wait_until(lambda: cluster.get(old, APPS).status == 307)
    assert cluster.metrics(new)['minirm_failovers_total{cause="silence"}'] >= 1


def test_a_failover_is_told_though_the_old_active_could_not_write_its_log(make_web):
    cluster = make_web(nodes=0, start=False)
    with full_pipe() as unread:
        old = cluster.spawn(BIN / "minirmd", "--config", "rm1.conf", "--id", "rm1", stderr=unread)
        cluster.active()
        cluster.start("rm2")
        cluster.wait_role("rm2", "standby")
        for successor in ("rm2", "rm1"):
            cluster.run("ha", "failover", successor)
            cluster.submit("true")
    # Now that nobody can read its log any more, rm1 serves on.
    cluster.run("ha", "failover", "rm2")
    cluster.run("ha", "failover", "rm1")
    wait_until(lambda: cluster.get("rm2", "/api/state").json["rms"][0]["role"] == "active")
    before = cluster.log("rm2")
    old.kill()
    cluster["rm2"].wait_for_log("activating -> active", 3)

    story, epoch = cluster.log("rm2").removeprefix(before), cluster.epoch()
    stamp = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z INFO  "
    assert re.search(f"{stamp}standby -> activating, epoch {epoch}: rm1 crashed\n", story)
    assert re.search(rf"{stamp}activating -> active, epoch {epoch}: ready [\d.]+ ms", story)
    assert len(story.splitlines()) <= 6

    state = cluster.get("rm2", "/api/state").json
    assert [rm["role"] for rm in state["rms"]] == ["unreachable", "active"]
    crash = {"from": "rm1", "to": "rm2", "cause": "crash", "epoch": epoch}
    assert crash.items() <= state["failovers"][0].items()
    metrics = cluster.metrics("rm2")
    assert metrics['minirm_failovers_total{cause="crash"}'] == 1
    assert metrics["minirm_failover_duration_seconds_count"] == 3


@contextlib.contextmanager
def full_pipe():
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    yield writer
    os.close(reader)
    os.close(writer)


def test_an_rm_that_cannot_lead_says_why(make_web):
    cluster = make_web(rms=1, nodes=0, start=False, format=False)
    cluster.start("rm1")
    cluster["rm1"].wait_for_log("ha format")
    answer = cluster.get("rm1", "/health")
    assert answer.status == 503 and "ha format" in answer.text
    answer = cluster.get("rm1", APPS)
    assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
    assert cluster.metrics("rm1")["minirm_healthy"] == 0
    assert cluster.get("rm1", "/api/state").json["rms"][0]["role"] == "unhealthy"
