"""Fixtures of the black-box tests. tests/harness/__init__.py says how they fit together."""

import contextlib
import os

import pytest

pytest.register_assert_rewrite("harness")

from harness import Cluster, Relays, Sandbox, ZooKeeper, is_sanitized  # noqa: E402
from harness.puppet import Store  # noqa: E402


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root")
    if item.get_closest_marker("unsanitized") and is_sanitized():
        pytest.skip("needs a build without sanitizers")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and report.when != "teardown":
        for sandbox in Sandbox.open:
            report.sections.extend(sandbox.log_tails())


@pytest.fixture
def cleanup():
    """An ExitStack that unwinds when the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def sandbox(cleanup):
    """A directory in which to run programs without a cluster."""
    return cleanup.enter_context(Sandbox())


@pytest.fixture(scope="session")
def zookeeper():
    """The ZooKeeper that tests share. One that harms ZooKeeper uses make_zookeeper instead."""
    with ZooKeeper() as shared:
        yield shared


@pytest.fixture
def make_zookeeper(cleanup):
    """Starts a private server or ensemble. Takes the arguments of ZooKeeper."""
    return lambda *args, **options: cleanup.enter_context(ZooKeeper(*args, **options))


@pytest.fixture
def make_cluster(request, cleanup):
    """Starts a cluster, by default on the shared ZooKeeper. Takes the arguments of Cluster."""

    def make(zookeeper=None, **options):
        zookeeper = zookeeper or request.getfixturevalue("zookeeper")
        return cleanup.enter_context(Cluster(zookeeper, **options))

    return make


@pytest.fixture
def cluster(make_cluster):
    """Two RMs and one node, ready to run a job."""
    return make_cluster()


@pytest.fixture
def make_store(request, cleanup):
    """A cluster of bare libzkha users, by default on the shared ZooKeeper. See Store."""

    def make(zookeeper=None, **options):
        zookeeper = zookeeper or request.getfixturevalue("zookeeper")
        return cleanup.enter_context(Store(zookeeper.servers, **options))

    return make


@pytest.fixture
def relays(cleanup):
    """Relays of no cluster's own."""
    network = Relays()
    cleanup.callback(network.close)
    return network
