"""The library's election alone, as a service with no epoch fence would use it."""

import re
import secrets

import pytest

from harness import BUILD


@pytest.fixture
def join(sandbox, zookeeper):
    """Starts a member. All members of one test are in one election."""

    def start(name, session_timeout_ms=600_000):
        program = BUILD / "tests" / "driver" / "member"
        member = sandbox.daemon(
            name, program, zookeeper.servers, start.cluster, name, session_timeout_ms
        )
        member.start()
        return member

    start.cluster = f"test-{secrets.token_hex(4)}"
    return start


def last_epoch(member):
    return int(re.findall(r"-> active, epoch (\d+)", member.log())[-1])


def test_a_clean_exit_hands_over_with_no_fence(join, sandbox):
    a = join("a")
    a.wait_for_log("-> active, epoch 1")
    b = join("b")
    b.wait_for_log("standing by for a")
    a.stop()
    b.wait_for_log("-> active, epoch 2")
    b.stop()
    assert not list(sandbox.dir.glob("*.fenced"))


def test_nobody_leads_until_a_crashed_active_is_fenced(join, sandbox):
    a = join("a", session_timeout_ms=2000)
    a.wait_for_log("-> active")
    a.kill()
    obstacle = sandbox.dir / "a.fenced"
    obstacle.touch()
    b = join("b")
    b.wait_for_log("StandByTransition: the predecessor could not be fenced", 2)
    assert "-> active" not in b.log()
    obstacle.unlink()
    b.wait_for_log("-> active")
    assert obstacle.exists()
    b.stop()


def test_a_restart_takes_its_own_lock_and_does_not_fence_itself(join, sandbox):
    a = join("a")
    a.wait_for_log("-> active, epoch 1")
    a.kill()
    a.start()
    a.wait_for_log("-> active, epoch 2")
    a.stop()
    assert not list(sandbox.dir.glob("*.fenced"))


def test_the_epoch_grows_though_its_node_is_deleted(join, zookeeper):
    a = join("a")
    a.wait_for_log("-> active, epoch 1")
    with zookeeper.client() as client:
        client.delete(f"/yarn-leader-election/{join.cluster}/EpochNode")
    a.wait_for_log("-> active", 2)
    assert last_epoch(a) == 2
    a.stop()
