"""Programs that read the HTTP port: Prometheus's promtool, HAProxy, and a YARN REST client."""

import json
import re
import sys
from pathlib import Path

import pytest

from harness import ROOT, install_packages, unpack_packages, wait_until
from harness.web import WebCluster, read_answer, send_request

RULES = ROOT / "deploy/alerts.yml"
YARN_CLIENT = "yarn-api-client==1.0.3"

READ_WITH_YARN_CLIENT = """
import json, sys
from yarn_api_client import ResourceManager

rm = ResourceManager(sys.argv[1:])
(app,) = rm.cluster_applications(states=["FINISHED"], queue="default").data["apps"]["app"]
(node,) = rm.cluster_nodes(states=["RUNNING"]).data["nodes"]["node"]
print(json.dumps([
    rm.cluster_information().data["clusterInfo"]["haState"],
    rm.cluster_metrics().data["clusterMetrics"]["appsCompleted"],
    rm.cluster_application(app["id"]).data["app"]["name"],
    rm.cluster_application_state(app["id"]).data["state"],
    rm.cluster_node(node["id"]).data["node"]["nodeHostName"],
]))
"""


@pytest.fixture
def cluster(cleanup, zookeeper):
    return cleanup.enter_context(WebCluster(zookeeper))


def test_promtool_accepts_the_metrics_and_the_rules(cluster):
    promtool = unpack_packages("prometheus") / "usr/bin/promtool"
    cluster.run("run", "--", "true")
    cluster.run("ha", "failover")
    for rm in cluster.rms:
        cluster.execute(promtool, "check", "metrics", input=cluster.get(rm, "/metrics").text)
    cluster.execute(promtool, "check", "rules", RULES)
    cluster.execute(promtool, "test", "rules", Path(__file__).with_name("alerts_test.yml"))

    samples = {name.partition("{")[0] for name in cluster.metrics("rm1")}
    assert set(re.findall(r"minirm_\w+", RULES.read_text())) <= samples
    served = re.findall(r"# TYPE (\w+)", cluster.get("rm1", "/metrics").text)
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert set(re.findall(r"`((?:minirm|process)_\w+)", manual)) == set(served)


def test_haproxy_follows_the_active(cluster):
    """Its configuration is the manual's, with this cluster's addresses."""
    program = unpack_packages("haproxy") / "usr/sbin/haproxy"
    front = cluster.network.reserve()
    config = re.search(r"(?s)```haproxy\n(.*?)```", (ROOT / "docs/monitoring.md").read_text())[1]
    addresses = {"127.0.0.1:8080": front, "host1:8088": cluster.http["rm1"]}
    for example, address in {**addresses, "host2:8088": cluster.http["rm2"]}.items():
        config = config.replace(example, str(address))
    (cluster.dir / "haproxy.cfg").write_text(config)
    haproxy = cluster.daemon("haproxy", program, "-db", "-f", "haproxy.cfg")
    haproxy.start()

    def served_by():
        try:
            answer = read_answer(send_request(front, "/ws/v1/cluster/info"))
        except ConnectionError:
            return None
        return answer.status == 200 and answer.json["clusterInfo"]["rmId"]

    def expect_only(rm):
        wait_until(lambda: all(served_by() == rm for _ in range(10)), f"HAProxy to choose {rm}")

    old, (new,) = cluster.active(), cluster.standbys()
    expect_only(old)
    cluster.kill(old)
    expect_only(new)
    cluster.start(old)
    cluster.wait_ready()
    cluster.run("ha", "failover", old)
    expect_only(old)


def test_a_yarn_rest_client_finds_the_active_and_reads_the_cluster(cluster):
    install_packages("python3-pip", "python3-requests")
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", "client", YARN_CLIENT]
    cluster.execute(*pip)
    cluster.run("run", "--name", "hello", "--", "true")

    def read(*rms):
        command = [sys.executable, "-c", READ_WITH_YARN_CLIENT, *map(cluster.url, rms)]
        env = {"PYTHONPATH": "client", "no_proxy": "127.0.0.1"}
        return json.loads(cluster.execute(*command, env=env).stdout)

    old, (new,) = cluster.active(), cluster.standbys()
    expected = ["ACTIVE", 1, "hello", "FINISHED", "node1"]
    assert read(old, new) == expected
    assert read(new, old)[1:] == expected[1:]  # by the standby's redirects
    cluster.kill(old)
    cluster.wait_ready()
    assert read(old, new) == expected
