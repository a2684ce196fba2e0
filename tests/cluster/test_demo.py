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


def test_the_demo_shows_a_takeover_and_every_job_running_once(sandbox):
    demo = start_demo(sandbox)
    out, err = demo.communicate()
    assert demo.returncode == 0, out + err
    assert "The standby took over" in out
    assert "1 2 3 4 5 6 7 8 9 10 11 12 13. Every job ran exactly once." in out
    assert_nothing_is_left(sandbox)


@pytest.mark.parametrize("amid", ["java", "sleep"])
def test_ctrl_c_during_the_demo_leaves_nothing_behind(sandbox, amid):
    demo = start_demo(sandbox)
    wait_until(lambda: amid in sandbox.process_names(), f"{amid} to run")
    os.killpg(demo.pid, signal.SIGINT)
    demo.communicate()
    assert demo.returncode == 128 + signal.SIGINT
    assert_nothing_is_left(sandbox)
