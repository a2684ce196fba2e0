import shutil
import tempfile
from pathlib import Path

import pytest

from package.root import Root


def pytest_addoption(parser):
    parser.addoption("--whole", action="store_true", help="run all of tests/run in the fresh root")


@pytest.fixture
def root():
    directory = Path(tempfile.mkdtemp(prefix="minirm-root-"))
    try:
        yield Root(directory / "debian")
    finally:
        shutil.rmtree(directory)


@pytest.fixture
def run_the_main_job(root):
    """As a user who is not root: a job outlives a failover, and runs once."""

    def run(bindir):
        script = f"""
            PATH={bindir}:$PATH
            cd "$(mktemp -d)"
            minirm cluster up
            job=$(minirm submit -- sh -c 'id -un >>ledger; until [ -e go ]; do sleep 0.1; done')
            until [ -s ledger ]; do sleep 0.1; done
            minirm cluster kill active
            minirm run -- touch go
            minirm wait "$job"
            minirm ha history
            minirm cluster down
            echo "ledger: $(cat ledger)."
        """
        out = root.run(script)
        assert " crash\n" in out
        assert out.endswith("ledger: tester.\n")

    return run
