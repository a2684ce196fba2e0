"""minirm-zkfc, beside a service that is a file. tests/interop has real ones."""

import http.client

import pytest

from harness import BIN, holds_for, wait_until
from harness.sidecars import SHORT_SESSION, Sidecars

ACTIVE, FIT, UNFIT, SICK = 0, 10, 11, 1

# A copy is the file ID.state, which holds the health command's exit status. A command fails while
# ID.VERB.fails exists, waits while ID.VERB.waits does, and never ends if ID.VERB.hangs does.
SERVICE = """
put() { echo "$2" >"$1.$$" && mv "$1.$$" "$1.state"; }
[ "$1" = health ] || echo "$ZKFC_ID $1${ZKFC_TARGET:+ $ZKFC_TARGET}" >>events
while [ -e "$ZKFC_ID.$1.waits" ]; do sleep 0.05; done
[ ! -e "$ZKFC_ID.$1.hangs" ] || flock "$ZKFC_ID.busy" sleep 600
[ ! -e "$ZKFC_ID.$1.fails" ] || { echo "no luck"; exit 1; }
case $1 in
health) exit "$(cat "$ZKFC_ID.state")" ;;
promote) ! grep -qx 0 ./*.state || touch split-brain; put "$ZKFC_ID" 0; echo "$ZKFC_EPOCH" >epoch ;;
demote) ! grep -qx 0 "$ZKFC_ID.state" || put "$ZKFC_ID" 10 ;;
fence) put "$ZKFC_TARGET" 1 ;;
follow) ! grep -qx 11 "$ZKFC_ID.state" || put "$ZKFC_ID" 10 ;;
esac
"""
VERBS = ["health", "promote", "demote", "fence"]
COMMANDS = {f"{verb}-command": f"sh service {verb}" for verb in VERBS}


class Files(Sidecars):
    def __init__(self, zookeeper, states, *, section=None, settings=None):
        commands = COMMANDS | {"health-interval": "50ms"} | (section or {})
        super().__init__(zookeeper, commands, copies=len(states), settings=settings)
        (self.dir / "service").write_text(SERVICE)
        (self.dir / "events").touch()
        for copy, state in zip(self.copies, states, strict=True):
            self.set(copy, state)

    def _wind_down(self):
        super()._wind_down()
        assert not (self.dir / "split-brain").exists()

    def set(self, copy, state):
        (self.dir / "draft").write_text(f"{state}\n")
        (self.dir / "draft").replace(self.dir / f"{copy}.state")

    def state(self, copy):
        return int((self.dir / f"{copy}.state").read_text())

    def events(self):
        return (self.dir / "events").read_text().splitlines()

    def spoil(self, copy, verb, how="fails"):
        flag = self.dir / f"{copy}.{verb}.{how}"
        flag.touch()
        return flag


@pytest.fixture
def make_files(zookeeper, cleanup):
    return lambda *states, **options: cleanup.enter_context(Files(zookeeper, states, **options))


@pytest.fixture
def make_group(make_files):
    """db1 serves, and the others stand by."""

    def make(copies=2, **options):
        group = make_files(ACTIVE, *[FIT] * (copies - 1), **options)
        group.start(*group.copies)
        group.wait_settled("db1", group.copies[1:])
        return group

    return make


def test_at_first_only_a_copy_that_is_active_already_may_lead(make_files):
    group = make_files(FIT, FIT)
    assert group.ha_status() == {"active": None, "epoch": 0, "rms": []}
    group.start(*group.copies)
    for copy in group.copies:
        group.wait_problem(copy, "must be active already")
    assert "--force" in group.ha("failover", "db1", status=1).stderr

    group.set("db2", ACTIVE)
    group.wait_settled("db2", ["db1"])
    assert group.events() == []
    assert group.history() == [(None, "db2", "start")]


def test_of_two_active_copies_the_one_without_the_lock_is_demoted(make_files):
    group = make_files(ACTIVE, ACTIVE)
    group.start(*group.copies)
    winner = group.active()
    [loser] = set(group.copies) - {winner}
    group.wait_settled(winner, [loser])
    group.set(loser, ACTIVE)
    wait_until(lambda: group.state(loser) == FIT, "a second demotion")
    assert group.events() == [f"{loser} demote"] * 2


@pytest.mark.threads
def test_an_unhealthy_active_is_demoted_and_so_needs_no_fence(make_group):
    group = make_group()
    group.set("db1", SICK)
    group.wait_settled("db2")
    assert group.events() == ["db1 demote", "db2 promote"]
    assert int((group.dir / "epoch").read_text()) == group.epoch()
    assert group.roles() == {"db1": "unhealthy", "db2": "active"}
    assert group.history()[-1] == ("db1", "db2", "unhealthy")


def test_the_end_of_the_watch_command_brings_the_next_check_forward(make_group):
    watch = 'echo "$ZKFC_ID watch" >>events; while grep -qx 0 "$ZKFC_ID.state"; do sleep 0.05; done'
    group = make_group(section={"watch-command": watch, "health-interval": "1h"})
    wait_until(lambda: group.events() == ["db1 watch"], "the watch to start")
    group.set("db1", SICK)
    wait_until(lambda: group.events()[1:] == ["db1 demote", "db2 promote", "db2 watch"], "db2")


def test_a_broken_watch_command_neither_spins_nor_demotes(make_group):
    watch = "echo watch >>events; exit 1"
    group = make_group(1, section={"watch-command": watch, "health-interval": "1h"})
    wait_until(group.events, "the watch to run")
    holds_for(0.5, lambda: group.events() == ["watch"], "nothing else runs")
    assert group.active() == "db1"


def test_an_unfit_standby_is_promoted_only_by_force(make_group):
    group = make_group()
    group.set("db2", UNFIT)
    group.wait_problem("db2", "status 11")
    assert "no standby is fit" in group.ha("failover", status=1).stderr
    group.set("db1", SICK)
    wait_until(lambda: group.ha_status()["active"] is None, "db1 to give up")
    holds_for(1, lambda: group.events() == ["db1 demote"], "db2 is left alone")
    group.ha("failover", "db2", "--force")
    assert group.state("db2") == ACTIVE


def test_a_handover_goes_to_the_chosen_copy_and_the_others_follow(make_group):
    group = make_group(3, section={"follow-command": "sh service follow"})
    for old, new in [("db1", "db3"), ("db3", "db1"), ("db1", "db2")]:
        before = len(group.events())
        assert f"{new} is active" in group.ha("failover", new).stdout
        others = set(group.copies) - {new}
        follows = {f"{copy} follow {new}" for copy in others}
        wait_until(lambda: follows <= set(group.events()[before:]), "the others to follow")
        changes = [event for event in group.events()[before:] if "follow" not in event]
        assert changes == [f"{old} demote", f"{new} promote"]
        assert group.history()[-1] == (old, new, "handover")
        group.wait_settled(new, others)


def test_a_failed_fence_promotes_nobody_until_it_succeeds(make_group):
    group = make_group()
    group.spoil("db1", "demote")
    broken = group.spoil("db2", "fence")
    assert "no luck" in group.ha("failover", status=1).stderr
    wait_until(lambda: group.events().count("db2 fence db1") >= 2, "another try")
    assert "db2 promote" not in group.events()
    group.wait_problem("db2", "--fenced db1")
    broken.unlink()
    group.wait_settled("db2")


def test_an_operator_can_vouch_for_a_dead_host(make_group):
    group = make_group(settings=SHORT_SESSION)
    group.spoil("db2", "fence", "hangs")
    group.kill("db1")
    group.set("db1", SICK)
    wait_until(lambda: group.events() == ["db2 fence db1"], "the fence to start")
    assert group.roles() == {"db1": "unreachable", "db2": "standby"}
    assert "needs no fence" in group.ha("failover", "--fenced", "db2", status=1).stderr
    group.ha("failover", "--fenced", "db1")
    assert group.events() == ["db2 fence db1", "db2 promote"]
    group.execute("flock", "db2.busy", "true")


def test_the_winner_asks_the_old_sidecar_before_it_fences(make_group):
    group = make_group(settings=SHORT_SESSION)
    group.freeze("db2")
    group.kill("db1")
    wait_until(lambda: group.roles() == {"db1": "unreachable"}, "both sessions to expire")
    stuck = group.spoil("db1", "health", "waits")
    group.start("db1")
    group.wait_problem("db1", "waiting for a health check")
    group.thaw("db2")
    group["db2"].wait_for_log("activating -> active")
    holds_for(0.5, lambda: group.events() == [], "db2 waits for the answer")

    stuck.unlink()
    group.wait_settled("db2", ["db1"])
    assert group.events() == ["db1 demote", "db2 promote"]


def test_a_failed_promotion_is_undone_and_the_old_active_returns(make_group):
    group = make_group()
    group.spoil("db2", "promote")
    assert "promote-command exited with status 1" in group.ha("failover", status=1).stderr
    group.wait_settled("db1")
    assert group.events()[:3] == ["db1 demote", "db2 promote", "db2 demote"]
    assert not any("fence" in event for event in group.events())


def test_a_hung_command_times_out_with_its_children(make_group):
    group = make_group(section={"command-timeout": "3s"})
    stuck = group.spoil("db1", "health", "hangs")
    group["db1"].wait_for_log("health-command timed out after 3s")
    stuck.unlink()
    group.wait_settled("db2", ["db1"])
    group.execute("flock", "db1.busy", "true")


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_sidecar_restarts_without_a_failover(make_group, end):
    group = make_group()
    for copy in group.copies:
        getattr(group, end)(copy)
        group.start(copy)
    group["db1"].wait_for_log("db1 is the active copy", count=2)
    group.wait_settled("db1", ["db2"])
    assert group.events() == []
    assert group.history() == [(None, "db1", "start")]


@pytest.mark.threads
def test_a_blip_in_zookeeper_demotes_nobody(make_group):
    group = make_group()
    epoch = group.epoch()
    for _ in range(3):
        group.network.reset("db")
        group.wait_settled("db1", ["db2"])
    group.set("db2", UNFIT)
    group.wait_problem("db2", "status 11")
    assert (group.events(), group.epoch()) == ([], epoch)


def test_the_service_heals_after_an_outage_of_zookeeper(make_group):
    group = make_group(1, settings=SHORT_SESSION)
    group.network.refuse("db1")
    wait_until(lambda: group.state("db1") == FIT, "the demotion")
    group.network.heal()
    wait_until(lambda: group.state("db1") == ACTIVE, "the promotion")
    assert group.events() == ["db1 demote", "db1 promote"]


def test_a_load_balancer_finds_the_active(make_files):
    group = make_files(ACTIVE, FIT)
    addresses = {copy: group.network.reserve(copy) for copy in group.copies}
    for copy, address in addresses.items():
        group.configure(copy, {"zkfc.svc.http": address})
        group.start(copy)

    def statuses(path, method="GET"):
        for address in addresses.values():
            connection = http.client.HTTPConnection(*address)
            connection.request(method, path)
            yield connection.getresponse().status
            connection.close()

    group.wait_settled("db1", ["db2"])
    assert list(statuses("/isActive")) == [200, 405]
    assert list(statuses("/health", "HEAD")) == [200, 200]
    assert list(statuses("/isActive", "POST")) == [405, 405]
    assert list(statuses("/")) == [404, 404]
    group.set("db1", SICK)
    group.wait_settled("db2")
    assert list(statuses("/isActive")) == [405, 200]
    assert list(statuses("/health")) == [503, 200]


def test_the_key_can_be_replaced(make_group):
    group = make_group()
    assert "stop every" in group.run("key", "replace", status=1).stderr
    for copy in reversed(group.copies):
        group.set(copy, UNFIT)
        group.wait_problem(copy, "status 11")
    wait_until(lambda: group.run("key", "replace", status=None).returncode == 0, "a free lock")
    for copy in group.copies:
        group.stop(copy)
        group.start(copy)
    group.set("db2", FIT)
    group.wait_settled("db2")
    assert group.history() == [(None, "db1", "start"), ("db1", "db2", "unhealthy")]


def test_a_sidecar_that_cannot_be_safe_refuses_to_start(make_group):
    group = make_group(1)

    def refusal(*args, settings=None):
        config = group.configure("client", settings, "other.conf")
        return group.execute(BIN / "minirm-zkfc", "--config", config, *args, status=2).stderr

    assert "--id" in refusal("--service", "svc")
    assert "services are: svc" in refusal("--service", "pg", "--id", "db2")
    assert "runs on this host" in refusal("--service", "svc", "--id", "db1")
    second = ("--service", "svc", "--id", "db2")
    assert "fence-command is not set" in refusal(*second, settings={"zkfc.svc.fence-command": None})
    group.run("key", "create", "other.key")
    group.set("db2", FIT)
    assert "denies" in refusal(*second, settings={"cluster.key-file": "other.key"})
    assert group.events() == []
