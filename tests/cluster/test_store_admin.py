"""Formatting, reading and guarding a store, and the library as it is built for others."""

import re

import pytest
from kazoo.exceptions import NoAuthError

from harness import BUILD, ROOT, Op, Trap
from harness.puppet import OPEN_ACL

MANY = {f"key{number}": f"{number:0100}" for number in range(20_000)}


def relayed_admin(store, relays, zookeeper):
    return store.puppet("slow", servers=relays.route("slow", "zk1", zookeeper.addresses["zk1"]))


def test_a_store_is_replaced_only_when_asked_and_with_no_active(make_store):
    store = make_store()
    assert store.admin("check")["status"] == store.admin("read")["status"] == "NO_STORE"
    active, _ = store.pair()
    active.store({"key": "value"})
    assert store.admin("format")["status"] == "EXISTS"
    assert store.admin("format", replace=True)["status"] == "IN_USE"
    assert store.admin("change_secret", secret="new")["status"] == "IN_USE"
    active.store({})
    active.close()
    assert store.admin("format", replace=True, entries={"": "no key"})["status"] == "INVALID"
    assert store.read() == {"key": "value"}
    store.format(MANY, replace=True)
    assert store.admin("check")["status"] == "OK"
    assert store.read() == MANY


def test_an_interrupted_format_leaves_no_half_in_service(make_store, relays, zookeeper):
    store = make_store()
    store.format({"old": "1"})
    slow = relayed_admin(store, relays, zookeeper)
    trap = relays.trap("slow", Trap(lambda request: b"RMAppRoot/3" in request.body, then="drop"))
    slow.tell("format", entries=MANY, replace=True)
    trap.wait()
    slow.kill()
    member = store.puppet("a").join(manual=False)
    member.wait_for_problem("is incomplete")
    assert store.admin("read")["entries"] == {}
    store.format({"new": "1"})
    member.wait_for(active=True)
    assert member("view") == {"new": "1"}


@pytest.mark.parametrize("multi", range(1, 6))
def test_format_gets_over_a_lost_reply_to_any_write(make_store, relays, zookeeper, multi):
    store = make_store()
    slow = relayed_admin(store, relays, zookeeper)

    def is_the_one(_request):
        writes = [each for each in relays.requests("slow") if each.op == Op.MULTI]
        return sum(store.id.encode() in each.body for each in writes) == multi

    trap = relays.trap("slow", Trap(is_the_one))
    assert slow("format", entries={"key": "value"})["status"] == "OK"
    assert trap.sprung.is_set()
    assert store.read() == {"key": "value"}


@pytest.mark.parametrize("call", ["format", "read", "check", "change_secret"])
def test_administration_gives_up_on_a_silent_zookeeper(make_store, relays, zookeeper, call):
    slow = relayed_admin(make_store(), relays, zookeeper)
    relays.drop("slow")
    outcome = slow(call, patience_ms=200, secret="new")
    assert outcome["status"] == "UNREACHABLE"
    assert "answered for 200 ms" in outcome["message"]


def assert_closed(store, zookeeper, znodes):
    assert {f"{store.batches}/2", f"/yarn-leader-election/{store.id}"} <= znodes.keys()
    with zookeeper.client() as stranger:
        for path, znode in znodes.items():
            assert "world" not in znode["acl"]
            with pytest.raises(NoAuthError):
                stranger.get(path)
            with pytest.raises(NoAuthError):
                stranger.set(path, b"")


def test_every_znode_is_closed_to_strangers(make_store, zookeeper):
    store = make_store()
    store.pair()[0].store({"key": "value"})
    znodes = store.admin("read", znodes=True)["znodes"]
    assert_closed(store, zookeeper, znodes)
    assert znodes[f"{store.root}/EpochNode"]["content"] == "epoch 1, member a"
    assert znodes[f"{store.batches}/2"]["content"].startswith("epoch 1, 1 change,")


def test_an_open_acl_gives_the_root_yarns_acl(make_store):
    store = make_store(acl=OPEN_ACL)
    store.pair()
    acl = store.admin("read", znodes=True)["znodes"][store.root]["acl"]
    assert re.fullmatch(r"world:anyone:rwa,digest:active:[^:,]+:cd", acl)


def test_clusters_with_different_secrets_share_an_ensemble(make_store):
    one, other = make_store(), make_store()
    one.pair()[0].store({"cluster": "one"})
    other.pair()[0].store({"cluster": "other"})
    mistaken = other.puppet("mistaken", id=one.id)
    for call in ("check", "read", "format", "change_secret"):
        assert mistaken(call, replace=True, secret="new")["status"] == "DENIED"
    mistaken.join().wait_for_problem("denies access")
    assert (one.read(), other.read()) == ({"cluster": "one"}, {"cluster": "other"})


def test_a_change_of_secret_keeps_the_map_even_if_interrupted(make_store, relays, zookeeper):
    store = make_store()
    active, standby = store.pair()
    active.store({"key": "value"})
    active.close()
    slow = relayed_admin(store, relays, zookeeper)
    trap = relays.trap("slow", Trap(lambda request: b"RMAppRoot/1" in request.body, then="drop"))
    slow.tell("change_secret", secret="new")
    trap.wait()
    slow.kill()
    assert store.admin("change_secret", secret="new")["status"] == "OK"

    assert store.admin("check")["status"] == "DENIED"
    standby.wait_for_problem("denies access")
    member = store.puppet("c", secret="new").join().lead()
    member.store({"later": "1"})
    assert member("view") == {"key": "value", "later": "1"}
    assert_closed(store, zookeeper, store.puppet("d", secret="new")("read", znodes=True)["znodes"])


@pytest.mark.unsanitized
def test_the_shared_library_exports_its_header_and_nothing_else(sandbox):
    library = BUILD / "statestore/libzkha.so.0"
    declared = re.findall(r"^ZKHA_API [^(]*?(\w+)\(", (ROOT / "include/zkha.h").read_text(), re.M)
    exported = sandbox.execute("nm", "-Dj", "--defined-only", library).stdout.split()
    assert sorted(exported) == sorted(declared)
    assert "soname: [libzkha.so.0]" in sandbox.execute("readelf", "-d", library).stdout
