"""The harness's own faults and checks are real: other tests prove nothing otherwise."""

import socket

import psutil
import pytest
from kazoo.client import KazooClient
from kazoo.exceptions import ConnectionLoss

from harness import Ledger, Op, Relays, Sandbox, Trap, wait_until


@pytest.fixture
def relays(cleanup):
    network = Relays()
    cleanup.callback(network.close)
    return network


def refuses(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) != 0


def test_a_black_hole_holds_data_and_connections_until_it_heals(relays):
    with socket.create_server(relays.reserve()) as server:
        route = relays.route("node1", "rm1", server.getsockname())
        with socket.create_connection(route) as near, server.accept()[0] as far:
            relays.drop("rm", "node1")
            near.sendall(b"late")
            far.settimeout(0.2)
            with pytest.raises(TimeoutError):
                far.recv(4)
            with pytest.raises(TimeoutError):
                socket.create_connection(route, timeout=0.2)
            relays.heal()
            far.settimeout(None)
            assert far.recv(4) == b"late"


def test_a_refusing_link_resets_and_refuses(relays):
    with socket.create_server(relays.reserve()) as server:
        route = relays.route("rm2", "rm1", server.getsockname())
        with socket.create_connection(route) as near, server.accept()[0]:
            relays.refuse("rm1")
            with pytest.raises(ConnectionResetError):
                near.recv(1)
            assert refuses(route)


def test_a_relay_refuses_for_as_long_as_its_target_does(relays):
    address = relays.reserve()
    route = relays.route("rm2", "rm1", address)
    with pytest.raises(ConnectionResetError), socket.create_connection(route) as first:
        first.recv(1)
    assert refuses(route)
    with socket.create_server(address):
        wait_until(lambda: not refuses(route), "the relay to listen again")


@pytest.mark.parametrize(("lose", "carried_out"), [("request", False), ("reply", True)])
def test_a_trap_loses_a_request_or_its_reply(zookeeper, relays, cleanup, lose, carried_out):
    client = KazooClient(str(relays.route("rm1", "zk1", zookeeper.addresses["zk1"])), timeout=60)
    client.start(60)
    cleanup.callback(client.stop)
    trap = relays.trap("rm1", Trap(lambda request: request.op == Op.CREATE, lose))
    with pytest.raises(ConnectionLoss):
        client.create(f"/trapped-{lose}")
    trap.wait()
    with zookeeper.client() as witness:
        assert bool(witness.exists(f"/trapped-{lose}")) == carried_out


def test_a_daemon_that_ends_by_itself_fails_the_test():
    with pytest.raises(AssertionError, match="ended by itself"), Sandbox() as sandbox:
        daemon = sandbox.daemon("brief", "true")
        daemon.start()
        wait_until(lambda: not daemon.running, "it to end")


def test_a_sanitizer_report_fails_the_test():
    with pytest.raises(AssertionError, match="heap-use-after-free"), Sandbox() as sandbox:
        (sandbox.dir / "sanitizer.1").write_text("ERROR: AddressSanitizer: heap-use-after-free")


def test_a_sandbox_ends_processes_that_left_their_parent():
    with Sandbox() as sandbox:
        pid = sandbox.execute("sh", "-c", "setsid sleep 600 >&- 2>&- & echo $!").stdout
        orphan = psutil.Process(int(pid))
        wait_until(lambda: orphan.name() == "sleep", "it to start")
    wait_until(lambda: not orphan.is_running() or orphan.status() == "zombie", "it to die")


def test_the_ledger_notices_a_missing_run_and_a_second_one(sandbox):
    ledger = Ledger(sandbox.dir)
    env = dict.fromkeys(["MINIRM_JOB_ID", "MINIRM_TASK_INDEX", "MINIRM_ATTEMPT"], "0")
    with pytest.raises(AssertionError, match="never ran"):
        ledger.assert_ran_once(["a"])
    task = sandbox.spawn(*ledger.task("a", gate="go", then="exit 7"), env=env)
    ledger.wait_for("a")
    ledger.assert_ran_once(["a"])
    assert task.poll() is None
    ledger.open("go")
    assert task.wait() == 7
    sandbox.execute(*ledger.task("a"), env=env)
    with pytest.raises(AssertionError, match="too often"):
        ledger.assert_ran_once(["a"])
