"""A short run of each scenario, with a fixed seed."""

import sys

import pytest

from harness import BUILD, ROOT


def run_chaos(sandbox, *args):
    command = [sys.executable, "-m", "chaos", "--out", sandbox.dir, *args]
    done = sandbox.execute(
        *command, cwd=ROOT / "tests", env={"MINIRM_BUILD": str(BUILD)}, timeout=280, status=None
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.root
@pytest.mark.unsanitized
def test_the_promises_hold_through_a_minute_of_chaos(sandbox):
    run_chaos(sandbox, "--seed", 1, "--minutes", 1)


@pytest.mark.threads
def test_the_promises_hold_through_failovers_in_a_row(sandbox):
    run_chaos(sandbox, "--seed", 1, "--failovers", 25)
