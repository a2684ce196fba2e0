"""This release opens, whole, the store and the backup that each release wrote."""

import json
import re

import pytest

import stores
from harness import ROOT

each_release = pytest.mark.parametrize("release", stores.RELEASES, ids=lambda path: path.name)


def facts_of(release):
    return json.loads((release / "facts.json").read_text())


def cut_to(new, old):
    """`new` without the fields that releases have added since `old` was written."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: cut_to(new[key], old[key]) for key in old.keys() & new.keys()}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(cut_to, new, old))
    return new


def test_this_release_has_a_store_with_every_kind_of_record(sandbox):
    release = stores.HOME / sandbox.execute("minirm", "--version").stdout.split()[-1]
    assert release in stores.RELEASES, "write it with `tests/run stores`"
    kinds = re.findall(r"RECORD_\w+ = '.'", (ROOT / "rm/model/records.h").read_text())
    assert len({record["kind"] for record in facts_of(release)["records"]}) == len(kinds)


@each_release
def test_an_rm_carries_on_from_the_znodes(make_cluster, release):
    facts = facts_of(release)
    cluster = make_cluster(settings=stores.settings(release), format=False, start=False)
    (cluster.dir / "cluster.key").write_text(facts["key"])
    stores.load_znodes(cluster, release)
    assert cut_to(cluster.json("ha", "dump")["records"], facts["records"]) == facts["records"]

    cluster.start("rm1")
    then, now = facts["answers"], stores.ask_rm(cluster)
    [takeover] = [row for row in now["history"] if row not in then["history"]]
    assert takeover["epoch"] == 1 + max(row["epoch"] for row in then["history"])
    now["history"].remove(takeover)
    assert now == then

    ids = {job["name"]: job["id"] for job in then["jobs"]}
    assert cluster.submit("true", key="nightly") == ids["every option"]
    assert cluster.submit("true") == 1 + max(ids.values())
    cluster.run("token", "renew", then["tokens"][0]["id"])
    cluster.run("kill", ids["by token"], env={"MINIRM_TOKEN": facts["token"]})

    # The agent has a new work directory, so the task that was running is lost, and is retried.
    cluster.start("node1")
    cluster.wait_node("node1", "DRAINING")
    cluster.run("undrain", "node1")
    cluster.run("wait", ids["running"], ids["waiting"])
    assert cluster.status(ids["running"])["tasks"][0]["attempt"] == 2


@each_release
def test_the_backup_is_restored(make_cluster, release):
    then = facts_of(release)["answers"]
    cluster = make_cluster(nodes=0, format=False, start=False)
    cluster.run("ha", "restore", release / "backup", "--confirm", cluster.id)
    cluster.start("rm1")
    now = stores.ask_rm(cluster)

    for old, new in zip(then["jobs"], now["jobs"], strict=True):
        if old["state"] in ("PENDING", "RUNNING"):
            assert (new["id"], new["name"], new["state"]) == (old["id"], old["name"], "FAILED")
        else:
            assert new == old
    assert now["nodes"] == [{**node, "vcores_used": 0} for node in then["nodes"]]
