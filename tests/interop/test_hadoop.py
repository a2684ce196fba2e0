"""Hadoop's own tools, client and elector, unmodified, against minirm."""

import json
import re
import select
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from harness import DEADLINE, QUICK_FAILOVER, Network, Sandbox, holds_for, wait_until
from harness.election import OPEN_ACL
from harness.hadoop import PROJECT, hadoop_classpath

# They share one JVM, and the first waits for Maven.
pytestmark = [pytest.mark.xdist_group("hadoop"), pytest.mark.timeout(900)]

SMALL_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx256m"]
EVERYTHING = {"yarn.allow": "read, submit, admin"}


class JavaError(Exception):
    pass


class Java:
    """One of the programs in hadoop/, spoken to by lines. Its HADOOP_CONF_DIR is the sandbox."""

    def __init__(self, sandbox, *words):
        classpath = f"{sandbox.dir}:{PROJECT}:{hadoop_classpath(*sorted(PROJECT.glob('*.java')))}"
        with (sandbox.dir / "java.log").open("a") as log:
            self.process = sandbox.spawn(
                *("java", *SMALL_JVM, "-cp", classpath, *words),
                env={"HADOOP_USER_NAME": "kim"},
                stdin=subprocess.PIPE,
                stderr=log,
                text=False,
                bufsize=0,
            )
        self._heard = b""

    def tell(self, line):
        self.process.stdin.write(f"{line}\n".encode())

    def hear(self):
        while b"\n" not in self._heard:
            if not select.select([self.process.stdout], [], [], DEADLINE)[0]:
                self.process.kill()
                self.process.wait()
                pytest.fail("Hadoop gave no answer, as in its retry loop of a quarter of an hour")
            self._heard += self.process.stdout.read(2**16) or pytest.fail("the JVM ended")
        line, _, self._heard = self._heard.partition(b"\n")
        return line.decode()


def site_file(properties):
    each = "<property><name>{}</name><value>{}</value></property>"
    return f"<configuration>{''.join(each.format(*p) for p in properties.items())}</configuration>"


class Yarn:
    """Hadoop's tools and client. See hadoop/Driver.java."""

    def __init__(self, sandbox):
        self._sandbox = sandbox
        self._java = None
        (sandbox.dir / "krb5.conf").write_text("[libdefaults]\ndefault_realm=TEST\n")
        (sandbox.dir / "resource-types.xml").write_text(
            site_file({"yarn.resource-types": "yarn.io/gpu"})
        )

    def connect(self, cluster, core_site=None, holding_token=False):
        """All that it learns of the cluster is what `minirm yarn-site` prints."""
        (self._sandbox.dir / "yarn-site.xml").write_text(cluster.run("yarn-site").stdout)
        (self._sandbox.dir / "core-site.xml").write_text(site_file(core_site or {}))
        if not self._java or self._java.process.poll() is not None:
            self._java = Java(self._sandbox, "-Djava.security.krb5.conf=krb5.conf", "Driver")
        self.call("connect", token=holding_token)

    def call(self, op, **request):
        self._java.tell(json.dumps({"op": op, **request}))
        answer = json.loads(self._java.hear())
        if "error" in answer:
            raise JavaError(answer["error"])
        return answer["value"]

    def __call__(self, *args, succeeds=True):
        """Runs `yarn ARGS`, and returns all that it printed."""
        result = self.call("yarn", args=args)
        assert (result["status"] == 0) == succeeds, result["output"]
        return result["output"]

    def submit(self, *command, **context):
        return self.call("submit", command=command, **context)

    def status(self, application):
        report = self("application", "-status", application)
        return dict(re.findall(r"^\t(.+?) : (.*)$", report, re.MULTILINE))

    def listed(self, *filters):
        """The names in `yarn application -list`."""
        rows = self("application", "-list", *filters).splitlines()
        return [row.split("\t")[1].strip() for row in rows if row.lstrip().startswith("applicati")]


@pytest.fixture(scope="module")
def yarn():
    with Sandbox() as sandbox:
        yield Yarn(sandbox)


@pytest.fixture
def serve(make_cluster, yarn):
    """Starts a cluster whose RMs have a `yarn` port, and points `yarn` at it."""

    def make(settings=EVERYTHING, rms=2, start=True, **client):
        network = Network()
        ports = {f"rm.rm{number}.yarn": network.reserve() for number in range(1, rms + 1)}
        cluster = make_cluster(rms=rms, network=network, settings=ports | settings, start=start)
        yarn.connect(cluster, **client)
        return cluster

    return make


def shell_task(cluster, label, **options):
    """The ledger's command, in a file, out of reach of YARN's two shells."""
    script = cluster.dir / f"task-{label}.sh"
    script.write_text(shlex.join(cluster.ledger.task(label, **options)))
    return "/bin/sh", str(script)


def assert_refused(words, action):
    """Any class but YarnException would have sent the client into its retry loop."""
    with pytest.raises(JavaError, match=rf"^[\w.]+\.YarnException: .*{re.escape(words)}"):
        action()
        pytest.fail(f"it was not refused with {words!r}")


# yarn rmadmin


def test_rmadmin_reads_roles_and_health(serve, yarn, tmp_path):
    sick = tmp_path / "sick"
    cluster = serve({"ha.health-command": f"test ! -e {sick}", "ha.health-interval": "100ms"})
    for rm, role in cluster.roles().items():
        assert yarn("rmadmin", "-getServiceState", rm).split() == [role]
        assert yarn("rmadmin", "-checkHealth", rm) == ""
    states = re.findall(r":(\d+) +(\w+)", yarn("rmadmin", "-getAllServiceState"))
    assert states == [
        (str(cluster.settings[f"rm.{rm}.yarn"].port), role) for rm, role in cluster.roles().items()
    ]

    standby = cluster.standbys()[0]
    sick.touch()
    cluster.wait_role(standby, "unhealthy")
    assert "Health check failed" in yarn("rmadmin", "-checkHealth", standby, succeeds=False)


def test_rmadmin_moves_the_lead_under_automatic_failover(serve, yarn):
    cluster = serve()
    first, second = cluster.active(), cluster.standbys()[0]
    yarn("rmadmin", "-transitionToActive", "--forceactive", "--forcemanual", second)
    assert cluster.ha_status()["active"] == second
    assert cluster.wait_ready() == second

    def stands_by():  # refused until its peer has told it that it is fit
        words = ["rmadmin", "-transitionToStandby", "--forcemanual", second]
        return yarn.call("yarn", args=words)["status"] == 0

    wait_until(stands_by, "the transition to be taken")
    assert cluster.active(other_than=second) == first


def test_rmadmin_makes_the_active_of_a_manual_pair(serve, yarn):
    cluster = serve(EVERYTHING | {"ha.automatic-failover": "false"}, start=False)
    cluster.start("rm1", "rm2", "node1")
    for rm in cluster.rms:
        wait_until(lambda: set(cluster.roles().values()) == {"standby"}, "two standbys")
        yarn("rmadmin", "-transitionToActive", rm)
        assert cluster.ha_status()["active"] == rm
        yarn.submit("true")
        yarn("rmadmin", "-transitionToStandby", rm)
        assert cluster.ha_status()["active"] is None


# yarn application, node and queue


def test_application_lists_shows_and_kills(serve, yarn):
    cluster = serve(EVERYTHING | {"queue.batch.weight": 3})
    cluster.run("run", "--name", "native\x1b[2J", "--", "true")
    application = yarn.submit(
        *shell_task(cluster, "a", gate="never"),
        name="sweep",
        queue="root.batch",
        type="SIM",
        tags=["night"],
        priority=5,
        vcores=4,
        memory=256,
    )
    cluster.ledger.wait_for("a")
    yarn.submit("true", name="waiting")

    assert yarn.listed() == ["waiting", "sweep"]
    assert len(yarn.listed("-appStates", "ALL")) == 3
    assert yarn.listed("-appStates", "ACCEPTED") == ["waiting"]
    assert yarn.listed("-appTypes", "sim") == yarn.listed("-appTags", "night,day") == ["sweep"]
    [native] = yarn.listed("-appStates", "FINISHED")
    assert native.startswith("native") and native.isprintable()
    assert yarn.call("list", users=["kim"], queues=["default"]) == ["waiting"]
    assert yarn.call("queued", queue="batch") == ["sweep"]
    assert yarn.status("application_0_0001")["Final-State"] == "SUCCEEDED"

    expected = {
        "Application-Id": application,
        "Application-Name": "sweep",
        "Application-Type": "SIM",
        "User": "kim",
        "Queue": "batch",
        "Application Priority": "5",
        "State": "RUNNING",
        "Final-State": "UNDEFINED",
        "AM Host": "node1",
    }
    assert yarn.status(application).items() >= expected.items()
    node = yarn("node", "-status", "node1:0")
    assert "Memory-Used : 256MB" in node and "CPU-Used : 4 vcores" in node

    yarn("application", "-kill", application)
    assert yarn.status(application)["State"] == cluster.status(2)["state"] == "KILLED"
    assert "killed by kim" in cluster.status(2)["reason"]
    cluster.run("wait", 3)
    assert "doesn't exist" in yarn("application", "-status", "application_0_0009", succeeds=False)


def test_nodes_queues_and_metrics_are_read_from_a_lone_rm(serve, yarn):
    cluster = serve({"queue.batch.weight": 3}, rms=1)
    assert re.search(r"Total Nodes:1\n.*\n\s*node1:0\s+RUNNING\s+N/A\s+0\n", yarn("node", "-list"))
    assert yarn.call("metrics") == {"active": 1, "decommissioned": 0}
    cluster.run("drain", "node1")
    assert "Total Nodes:0" in yarn("node", "-list")
    assert "DECOMMISSIONED" in yarn("node", "-list", "-all")
    assert yarn.call("metrics") == {"active": 0, "decommissioned": 1}

    assert sorted(yarn.call("queues")) == ["batch", "default"]
    assert re.search(r"\tCapacity : 75\.0+%", yarn("queue", "-status", "batch"))
    assert "Cannot get queue" in yarn("queue", "-status", "absent", succeeds=False)
    assert yarn.call("types") == ["memory-mb", "vcores"]


def test_a_long_list_is_whole(serve, yarn):
    cluster = serve()
    cluster.run("drain", "node1")
    cluster.submit_many({"command": ["true"], "name": str(n)} for n in range(5000))
    assert yarn.call("list") == [str(n) for n in reversed(range(5000))]


# YarnClient


def test_a_command_runs_as_under_a_node_manager(serve, yarn):
    cluster = serve(holding_token=True)  # so that the connection opens with SASL
    yarn.submit(
        *("echo", "{{A}}", "'$Z'", "1><LOG_DIR>/stdout;", "echo oh 2><LOG_DIR>/stderr >&2"),
        env={"A": "${M}<CPS>a", "M": "{{Z}}<CPS>m", "Z": "z"},
    )
    cluster.run("wait", 1)
    logs = cluster.run("logs", 1)
    assert (logs.stdout, logs.stderr) == ("z:m:a z\n", "oh\n")

    failing = yarn.submit(*shell_task(cluster, "a", gate="go", then="exit 3"), attempts=2)
    cluster.ledger.open("go")
    cluster.run("wait", 2, status=1)
    assert [run.attempt for run in cluster.ledger.runs()] == [1, 2]
    assert cluster.status(2)["tasks"][0]["exit_code"] == 3
    assert yarn.status(failing)["Final-State"] == "FAILED"

    cluster.run("drain", "node1")  # or it might fail before submitApplication returns
    late = yarn.submit("sleep 600", lifetime=1)
    cluster.run("undrain", "node1")
    cluster.run("wait", 3, status=1)
    assert yarn.status(late)["State"] == "FAILED"


def test_a_submitting_client_sees_nothing_of_repeated_crashes(serve, yarn):
    cluster = serve()
    submitted, stop = [], Event()

    def submit_in_a_loop():
        while not stop.is_set():
            submitted.append(yarn.submit(*shell_task(cluster, len(submitted))))

    with ThreadPoolExecutor() as threads:
        loop = threads.submit(submit_in_a_loop)
        try:
            for _ in range(10):
                goal = len(submitted) + 5
                wait_until(lambda: len(submitted) >= goal or loop.done(), "more submissions")
                victim = cluster.wait_ready()
                cluster.kill(victim)
                cluster.active(other_than=victim)
                cluster.start(victim)
        finally:
            stop.set()
        loop.result()

    cluster.run("wait", "--all")
    cluster.ledger.assert_ran_once(range(len(submitted)))
    assert len(set(submitted)) == len(cluster.json("list")) == len(submitted)
    assert yarn.status(submitted[0])["Final-State"] == "SUCCEEDED"


def test_a_client_leaves_a_frozen_active(serve, yarn):
    cluster = serve(EVERYTHING | QUICK_FAILOVER)
    application = yarn.call("create")
    cluster.freeze(cluster.active())
    assert yarn.submit("true", id=application) == application


def test_a_resubmission_makes_no_second_job_even_after_the_first_is_dropped(serve, yarn):
    cluster = serve(EVERYTHING | {"jobs.keep-finished": 2})
    application, unused = yarn.call("create"), yarn.call("create")
    task = shell_task(cluster, "a")
    yarn.submit(*task, id=application)
    old = cluster.active()
    cluster.kill(old)
    yarn.submit(*task, id=application)
    yarn.submit("true", id=unused)
    assert_refused("another command", lambda: yarn.submit("false", id=application))
    cluster.run("wait", 1, 2)

    for _ in range(3):
        cluster.run("run", "--", "true")
    wait_until(lambda: cluster.run("status", 1, status=None).returncode, "job 1 to be dropped")
    assert_refused("outcome unknown", lambda: yarn.submit(*task, id=application))
    cluster.ledger.assert_ran_once(["a"])


# Refusals


def test_what_minirm_does_not_do_is_refused_for_good(serve, yarn):
    cluster = serve()
    for feature in [
        *("local resources", "security tokens", "auxiliary services", "ACLs", "retry policies"),
        *("unmanaged", "node labels", "reservations", "log aggregation", "validity interval"),
        *("scheduling properties", "certain hosts", "resource types"),
    ]:
        assert_refused(feature, lambda: yarn.submit("true", asking=feature))
    assert_refused("no ApplicationMasters", lambda: yarn.call("register"))

    assert_refused("no command", yarn.submit)
    assert_refused("no queue 'absent'", lambda: yarn.submit("true", queue="absent"))
    assert_refused("cannot name an environment", lambda: yarn.submit("true", env={"a b": ""}))
    assert_refused("past the limit", lambda: yarn.submit("x" * 1_300_000))
    assert_refused("not from this cluster", lambda: yarn.submit("true", id="application_17_0001"))
    assert cluster.json("list") == []


def test_commands_that_minirm_does_not_serve_fail_for_good(serve, yarn):
    serve()
    application = yarn.submit("sleep 600")
    for method, words in {
        "refreshQueues": "rmadmin -refreshQueues",
        "refreshNodes": "rmadmin -refreshNodes",
        "getGroupsForUser": "rmadmin -getGroups kim",
        "moveApplicationAcrossQueues": f"application -appId {application} -changeQueue default",
        "updateApplicationPriority": f"application -appId {application} -updatePriority 1",
        "updateApplicationTimeouts": f"application -appId {application} -updateLifetime 1",
        "getApplicationAttempts": f"applicationattempt -list {application}",
        "getContainers": f"container -list {application.replace('application', 'appattempt')}_1",
    }.items():
        try:
            said = yarn(*words.split(), succeeds=False)
        except JavaError as error:
            said = str(error)
        assert f"minirm does not serve {method}" in said


def test_a_request_past_the_frame_limit_is_refused_for_good(serve, yarn):
    serve()
    assert_refused("past the limit", lambda: yarn.submit("x" * 10 * 2**20))
    yarn.submit("true")


def test_a_kerberos_client_is_refused_for_good(serve, yarn):
    serve(core_site={"hadoop.security.authentication": "kerberos"})
    with pytest.raises(JavaError, match="only allow secure connections"):
        yarn.call("metrics")


def test_the_port_only_reads_by_default(serve, yarn):
    cluster = serve({})
    cluster.submit(*cluster.ledger.task("a", gate="never"), name="native")
    epoch = cluster.epoch()
    assert yarn.listed() == ["native"]
    assert_refused("add `submit` to yarn.allow", lambda: yarn.call("create"))
    assert_refused("yarn.allow", lambda: yarn.submit("true", id="application_17_0001"))
    assert_refused("yarn.allow", lambda: yarn("application", "-kill", "application_0_0001"))
    for transition in ("-transitionToActive", "-transitionToStandby"):
        forced = ["--forceactive"] if "Active" in transition else []
        words = ["rmadmin", transition, *forced, "--forcemanual", cluster.standbys()[0]]
        assert "add `admin` to yarn.allow" in yarn(*words, succeeds=False)
    assert (cluster.epoch(), yarn.listed()) == (epoch, ["native"])


def test_submit_alone_kills_only_what_hadoop_clients_submitted(serve, yarn):
    cluster = serve({"yarn.allow": "submit"})
    cluster.submit("sleep", 600)
    assert_refused("did not come from", lambda: yarn("application", "-kill", "application_0_0001"))
    yarn("application", "-kill", yarn.submit("sleep 600"))
    assert [job["state"] == "KILLED" for job in cluster.json("list")] == [False, True]


# ActiveStandbyElector


def test_hadoops_elector_and_minirmd_take_turns(make_cluster):
    cluster = make_cluster(rms=1, nodes=0, settings=OPEN_ACL | QUICK_FAILOVER)
    hadoop = Java(cluster, "Elector", cluster.zookeeper.servers, cluster.id, "hadoop")
    tell = hadoop.tell

    def hear(*lines):
        for line in lines:
            while (heard := hadoop.hear()) == "neutral":
                pass
            assert heard == line

    def minirmd_stands_by():
        cluster.wait_role("rm1", "standby")
        # Longer than it takes to depose a silent minirmd, which Hadoop's elector must not pass for.
        holds_for(3, lambda: cluster.ha_status()["active"] is None, "only Hadoop leads")
        tell("leader")
        hear(f"leader hadoop of {cluster.id}")

    tell("join")
    hear("standby")
    tell("leader")
    hear(f"leader rm1 of {cluster.id}")

    # A clean stop leaves no breadcrumb, so there is nobody to fence.
    cluster.stop("rm1")
    hear("active")
    cluster.start("rm1")
    minirmd_stands_by()
    assert cluster.run("ha", "transition-to-active", "rm1", status=None).returncode != 0
    tell("abandon")
    hear("leaving")
    assert cluster.active() == "rm1"
    assert cluster.json("ha", "history")[-1]["from"] == "hadoop"

    # Hadoop's elector waits for a frozen minirmd's session to expire, and finds the breadcrumb.
    cluster.stop("rm1")
    cluster.configure("rm1", {"zookeeper.session-timeout": "4s"})
    cluster.start("rm1")
    assert cluster.active() == "rm1"
    tell("join")
    hear("standby")
    cluster.freeze("rm1")
    hear(f"fence rm1 of {cluster.id}", "active")
    cluster.thaw("rm1")
    assert cluster.ha_status()["active"] is None
    minirmd_stands_by()
    tell("quit")
    hear("leaving")
    assert cluster.active() == "rm1"
