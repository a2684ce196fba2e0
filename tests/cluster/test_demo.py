"""deploy/demo, on the programs under test."""

import os
import signal

import pytest

from harness import BUILD, ROOT, wait_until


def start_demo(sandbox):
    env = {"MINIRM_BUILD": str(BUILD), "TMPDIR": str(sandbox.dir)}
    return sandbox.spawn(ROOT / "deploy/demo", env=env)


def assert_nothing_is_left(sandbox):
    assert sandbox.process_names() == []
    assert list(sandbox.dir.glob("minirm-demo.*")) == []


def test_the_demo_shows_two_takeovers_and_every_job_running_once(sandbox):
    demo = start_demo(sandbox)
    out, err = demo.communicate()
    assert demo.returncode == 0, out + err
    assert "took over and stored job 21" in out
    assert "took over and stored job 22" in out
    assert "22 signatures for 22 jobs: each ran exactly once." in out
    assert_nothing_is_left(sandbox)


def as_zookeeper_starts(sandbox, _demo):
    wait_until(lambda: "java" in sandbox.process_names(), "ZooKeeper to run")


def while_an_rm_is_frozen(_sandbox, demo):
    assert any("stored job 22" in line for line in demo.stdout)


@pytest.mark.parametrize("moment", [as_zookeeper_starts, while_an_rm_is_frozen])
def test_ctrl_c_during_the_demo_leaves_nothing_behind(sandbox, moment):
    demo = start_demo(sandbox)
    moment(sandbox, demo)
    os.killpg(demo.pid, signal.SIGINT)
    demo.communicate()
    assert demo.returncode == 128 + signal.SIGINT
    assert_nothing_is_left(sandbox)
