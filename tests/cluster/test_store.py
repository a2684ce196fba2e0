"""The fenced map, through bare users of libzkha on a real ZooKeeper."""

import random
import shutil

import pytest
from kazoo.security import OPEN_ACL_UNSAFE

from harness import Op, Trap, wait_until
from harness.puppet import OPEN_ACL

SLACK = 8 << 20


@pytest.fixture
def store(make_store):
    return make_store(acl=OPEN_ACL)


@pytest.fixture
def outsider(zookeeper):
    with zookeeper.client() as client:
        yield client


@pytest.fixture
def relayed(relays, zookeeper, store):
    """An active "a" that reaches ZooKeeper through the relays, and a standby."""
    return store.pair(servers=relays.route("a", "zk1", zookeeper.addresses["zk1"]))


def carries(text):
    return lambda request: request.op == Op.MULTI and text.encode() in request.body


def first_batch(outsider, store):
    return int(outsider.get(store.batches)[0])


# Committing


@pytest.mark.threads
def test_every_member_agrees_with_a_plain_map_through_failovers(store):
    chance = random.Random(1)
    active, standby = store.pair()
    plain = {}
    for step in range(1, 121):
        commits = [
            {
                f"key{chance.randrange(300)}": chance.choice([None, "", f"{step}," * 6000])
                for _ in range(chance.randrange(4))
            }
            for _ in range(chance.randrange(1, 40))
        ]
        active.store(*commits)
        for commit in commits:
            plain |= commit
        plain = {key: value for key, value in plain.items() if value is not None}
        if step % 20 == 0:
            active, standby = standby.lead(), active
            assert active("view") == standby.view_at(active) == plain
    assert store.read() == plain
    assert "/RMAppRoot/1" not in {path[-12:] for path in store.admin("read", znodes=True)["znodes"]}


def test_the_commits_of_one_turn_share_one_multi_and_a_barrier_adds_no_batch(relays, relayed):
    active, _ = relayed
    before = active("state")["next_batch"]
    active.store(*({f"key{number}": "value", "count": str(number)} for number in range(1000)), {})
    active.store({}, {})
    assert sum(map(carries("RM_ZK_FENCING_LOCK"), relays.requests("a"))) == 2
    assert active("state")["next_batch"] == before + 1


def test_a_barrier_does_not_ride_on_the_multi_already_in_flight(relays, relayed):
    active, _ = relayed
    relays.drop("a")
    active("commit", commits=[{"key": "value"}])
    active("commit", commits=[{}])
    relays.heal()
    active.wait_for(stored=2)
    assert sum(map(carries("RM_ZK_FENCING_LOCK"), relays.requests("a"))) == 2


def test_a_refused_commit_applies_nothing_and_the_largest_is_stored(store):
    active, standby = store.pair()
    largest = {"k": "v" * (512 * 1024 - 17)}
    too_large = {"small": "v"} | largest
    bad_key = {"small": "v", "k" * 513: "v"}
    assert active("commit", commits=[too_large, bad_key]) == ["TOO_LARGE", "INVALID"]
    assert standby("commit", commits=[{"small": "v"}]) == ["NOT_ACTIVE"]
    assert active("view") == standby("view") == {}
    active.store(*[largest] * 3, {"next": "v" * 500_000})
    assert standby.view_at(active) == largest | {"next": "v" * 500_000}


# Fencing


def depose_unawares(store, **tampering):
    old, new = store.pair()
    old.store({"kept": "1"})
    old("tamper", deaf=True, **tampering)
    new.lead()
    assert old("state")["active"]
    return old


def assert_write_is_fenced(store, old, changes):
    assert old("commit", commits=[changes]) == ["OK"]
    assert old.wait_for(active=False, pending=0)["stored"] == 1
    assert old("state")["fenced_writes"] == 1
    assert old("view") == store.read() == {"kept": "1"}


@pytest.mark.parametrize("changes", [{"stale": "write"}, {}], ids=["write", "barrier"])
def test_a_deposed_writer_that_believes_it_is_active_is_fenced(store, changes):
    assert_write_is_fenced(store, depose_unawares(store), changes)


def test_the_epoch_check_alone_stops_a_deposed_writer(store, outsider):
    old = depose_unawares(store)
    outsider.set_acls(store.root, OPEN_ACL_UNSAFE)
    assert_write_is_fenced(store, old, {"stale": "write"})


def test_the_roots_acl_alone_stops_a_deposed_writer(store, outsider):
    old = depose_unawares(store, no_epoch_check=True)
    claimed = outsider.get_acls(store.root)[0]
    assert_write_is_fenced(store, old, {"stale": "write"})
    assert outsider.get_acls(store.root)[0] == claimed


def test_with_neither_fence_the_same_write_gets_through(store, outsider):
    old = depose_unawares(store, no_epoch_check=True)
    outsider.set_acls(store.root, OPEN_ACL_UNSAFE)
    old.store({"stale": "write"})
    assert store.read() == {"kept": "1", "stale": "write"}


def test_the_true_active_claims_its_root_again(store, outsider):
    active, _ = store.pair()
    claimed, epoch = outsider.get_acls(store.root)[0], active("state")["epoch"]
    outsider.set_acls(store.root, [acl for acl in claimed if acl.id.scheme == "world"])
    active.store({"key": "value"})
    assert outsider.get_acls(store.root)[0] == claimed
    assert active("state")["epoch"] == epoch


# Lost terms and unknown outcomes


def test_a_lost_term_is_told_then_its_commits_end_then_it_is_undone(store):
    active, _ = store.pair()
    active.store({"changed": "old", "deleted": "old"})
    active("story")
    active("resign", commits=[{"changed": "new", "added": "new"}, {"deleted": None}])
    active.wait_for(pending=0, queued_bytes=0)
    queued, ended, undone = ["+changed", "+added", "-deleted"], ["DEPOSED"] * 2, ["-added"]
    story = active("story")
    assert story[:6] == [*queued, "standby", *ended]
    assert sorted(story[6:9]) == ["+changed", "+deleted", *undone]
    # The batch had already left, so as a standby it may have read it back by now.
    assert sorted(story[9:]) in ([], sorted(queued))
    assert active.lead()("view") == store.read()


def test_a_long_queue_is_undone_whole(relays, relayed):
    active, _ = relayed
    active.store({"key0": "old"})
    relays.drop("a")
    active("resign", commits=[{f"key{number}": "new" * 20} for number in range(20_000)])
    active.wait_for(pending=0, queued_bytes=0, stored=1)
    assert active("view") == {"key0": "old"}
    relays.heal()


@pytest.mark.parametrize("lose", ["request", "reply"])
def test_a_write_whose_outcome_is_unknown_is_stored_once(relays, relayed, lose):
    active, standby = relayed
    before = active("state")
    traps = [relays.trap("a", Trap(carries("precious"), lose=lose)) for _ in range(2)]
    active.store({"key": "precious"})
    assert all(trap.sprung.is_set() for trap in traps)
    active.wait_for(active=True, epoch=before["epoch"], next_batch=before["next_batch"] + 1)
    assert standby.view_at(active) == {"key": "precious"}


@pytest.mark.parametrize("lose", ["request", "reply"])
def test_a_write_in_flight_at_a_takeover_ends_as_the_successor_found_it(relays, relayed, lose):
    old, new = relayed
    trap = relays.trap("a", Trap(carries("precious"), lose=lose, then="refuse"))
    old("commit", commits=[{"key": "precious"}])
    trap.wait()
    new.lead().store({"later": "1"})
    relays.heal()
    expected = {"later": "1"} | ({"key": "precious"} if lose == "reply" else {})
    assert new("view") == old.view_at(new) == expected
    assert old("state")["stored"] == 0


def test_anothers_batch_is_not_taken_for_an_unanswered_one(store, relays, relayed, outsider):
    active, _ = relayed
    trap = relays.trap("a", Trap(carries("precious"), lose="request", then="refuse"))
    active("commit", commits=[{"key": "precious"}])
    trap.wait()
    outsider.create(f"{store.batches}/{active('state')['next_batch']}", b"another's")
    relays.heal()
    active.wait_for(active=False, pending=0, stored=0)


@pytest.mark.parametrize("lose", ["request", "reply"])
def test_a_claim_survives_a_broken_connection(relays, relayed, lose):
    first, second = relayed
    second.lead()
    trap = relays.trap("a", Trap(lambda request: request.op == Op.SET_ACL, lose=lose))
    first.wait_for(active=False)
    first.lead().store({"key": "value"})
    assert trap.sprung.is_set()


# Compaction


def test_the_journal_stays_flat_under_churn(store, outsider):
    active, standby = store.pair()
    cold = {f"cold{number}": "x" * 100 for number in range(2000)}
    active.store(cold)
    for _ in range(3):
        active.churn(1000, size=8000)
        state = active("state")
        assert state["journal_bytes"] < 3 * state["live_bytes"] + SLACK
        assert outsider.exists(store.batches).numChildren < 1100
    assert first_batch(outsider, store) > 1500
    assert standby.view_at(active) == active("view") == store.read()
    assert cold.items() <= standby("view").items()


def outrun(active, outsider, store):
    """Writes until compaction has taken every batch that there is now, and the next."""
    end = active("state")["next_batch"]
    while first_batch(outsider, store) <= end:
        active.churn(20, keys=3, size=200_000)


def test_a_standby_that_compaction_passes_is_told_only_the_difference(store, outsider):
    active, standby = store.pair()
    active.store({"same": "1", "changed": "1"} | {f"gone{number}": "1" for number in range(5000)})
    standby.view_at(active)
    standby("story")
    standby.freeze()
    active.store({"changed": "2"} | {f"gone{number}": None for number in range(5000)})
    outrun(active, outsider, store)
    standby.thaw()
    assert standby.view_at(active) == active("view")
    story = standby("story")
    assert {"+changed", "-gone4999"} <= set(story)
    assert "+same" not in story


def test_a_cold_start_that_compaction_passes_starts_over(store, outsider):
    active, _ = store.pair()
    active.store({"gone": "1", "kept": "1"})
    active.churn(100)
    cold = store.puppet("cold")
    cold("tamper", stop_at_read=30)
    cold.join().wait_frozen()
    active.store({"gone": None})
    outrun(active, outsider, store)
    cold.thaw()
    assert cold.view_at(active) == active("view")


@pytest.mark.threads
def test_a_cold_start_and_a_reader_catch_up_with_a_writer_that_never_rests(store, outsider):
    active, _ = store.pair()
    cold = {f"cold{number}": "x" * 100 for number in range(2000)}
    active.store(cold)
    active("churn", commits=10**9, keys=200, size=2000, at_once=20)
    wait_until(lambda: first_batch(outsider, store) > 2, "compaction to begin")
    assert cold.items() <= store.read().items()
    late = store.puppet("late").join().lead()
    assert active.view_at(late) == late("view") == store.read()
    assert cold.items() <= late("view").items()


# A store that changed underneath


def test_members_wait_for_a_store_and_say_how_to_make_one(store):
    member = store.puppet("a").join(manual=False)
    assert "minirm ha format" in member.wait_for_problem("there is no store")
    store.format({"key": "value"})
    member.wait_for(active=True, problem="")
    assert member("view") == {"key": "value"}


def test_a_newer_format_is_left_alone(store, outsider):
    active, standby = store.pair()
    outsider.set(f"{store.root}/RMVersionNode", b"\x08\x02")
    for member in (active, standby):
        assert "upgrade" in member.wait_for_problem("newer format 2")
    assert not active("state")["active"]
    assert store.admin("check")["status"] == "NO_STORE"


def test_running_members_take_up_a_replaced_store(store):
    active, standby = store.pair()
    active.store({"old": "1", "both": "1"})
    before = active("state")
    standby.view_at(active)
    active("resign")
    replace = {"entries": {"both": "2", "new": "2"}, "replace": True}
    wait_until(lambda: store.admin("format", **replace)["status"] == "OK", "the lock to go")
    standby.lead().store({"later": "3"})
    assert standby("view") == active.view_at(standby) == {"both": "2", "new": "2", "later": "3"}
    assert standby("state")["store_id"] != before["store_id"]
    assert standby("state")["epoch"] > before["epoch"] + 1


def test_a_wiped_zookeeper_does_not_pass_for_an_empty_store(make_zookeeper, make_store):
    zookeeper = make_zookeeper()
    store = make_store(zookeeper, timeout_ms=3000)
    store.format({"lost": "1"})
    member = store.puppet("a").join(manual=False)
    member.wait_for(active=True)
    zookeeper.kill()
    zookeeper.wipe()
    zookeeper.start()
    member.wait_for_problem("there is no store")
    store.format({"restored": "1"})
    member.wait_for(active=True)
    assert member("view") == {"restored": "1"}


def test_a_zookeeper_on_older_data_is_not_served(make_zookeeper, make_store):
    zookeeper = make_zookeeper()
    store = make_store(zookeeper, timeout_ms=3000)
    store.format({"early": "1"})
    older = shutil.copytree(zookeeper.data_dir(), zookeeper.dir / "older")
    member = store.puppet("a").join(manual=False)
    wait_until(lambda: member("commit", commits=[{"late": "1"}]) and member("state")["stored"])
    zookeeper.kill()
    shutil.rmtree(zookeeper.data_dir())
    older.rename(zookeeper.data_dir())
    zookeeper.start()
    assert "minirm ha restore" in member.wait_for_problem("went back in time")
    store.format(store.read(), replace=True)
    member.wait_for(active=True)
    assert member("view") == {"early": "1"}


@pytest.mark.parametrize("rewritten", [1, 2])
def test_a_history_that_was_rewritten_is_noticed(store, outsider, relays, relayed, rewritten):
    witness, other = relayed
    other.close()
    witness.store({"key": "first history"})
    relays.refuse("a")
    outsider.delete(f"{store.batches}/2")
    rewriter = store.puppet("c").join().lead()
    for _ in range(rewritten):
        rewriter.store({"key": "other history"})
    relays.heal()
    witness.wait_for_problem("went back in time")


@pytest.mark.parametrize("damage", ["its checksum is wrong", "it is missing"])
def test_a_damaged_batch_is_named_and_all_before_it_can_be_put_back(store, outsider, damage):
    active, standby = store.pair()
    for number in range(2, 7):
        active.store({f"batch{number}": "1"})
    active.close()
    standby.close()
    path = f"{store.batches}/4"
    if "missing" in damage:
        outsider.delete(path)
    else:
        outsider.set(path, outsider.get(path)[0][:-1] + b"2")
    member = store.puppet("c").join(manual=False)
    assert "minirm ha backup" in member.wait_for_problem(f"{path} is damaged: {damage}")
    saved = store.admin("read")
    assert (saved["status"], saved["entries"]) == ("DAMAGED", {"batch2": "1", "batch3": "1"})
    store.format(saved["entries"], replace=True)
    member.wait_for(active=True)
    assert member("view") == saved["entries"]
