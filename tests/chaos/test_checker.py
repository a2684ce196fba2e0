"""Each check passes a sound history, and catches the fault that it is there for."""

import pytest

from chaos.checker import CHECKS, check
from chaos.history import Fault, History, Job, Span
from chaos.outages import outages
from harness import Call
from harness.ledger import Run


def call(op, start, end=None, outcome="ok", epoch=2, rm="rm2", **fields):
    return Call("client1", op, start, end or start + 0.5, outcome, epoch, rm, **fields)


def run(label, job):
    return Run(label, job, 0, 1, "node1")


def sound_history():
    old = {"epoch": 1, "rm": "rm1"}
    calls = [
        call("submit", 1, key="a", job=1, **old),
        call("status", 2, job=1, state="RUNNING", **old),
        # A slow answer from the old term overlaps the new term's first: either may come first.
        call("status", 3, 9, job=1, state="PENDING", **old),
        call("submit", 4, outcome="unanswered", key="b", epoch=0, rm=""),
        call("status", 5, job=1, state="SUCCEEDED"),
        call("submit", 6, key="a", job=1),
        call("submit", 7, key="b", job=2),
        call("kill", 8, job=2),
        call("newest", 9, job=2, state="KILLED"),
        call("status", 10, outcome="not-found", job=3),
    ]
    jobs = [Job(1, "a", "SUCCEEDED"), Job(2, "b", "KILLED")]
    return History(calls, [Fault("kill", ["rm1"], 3, 4)], [run("a", 1)], jobs, [Span(5, 6)])


FAULTS = {
    "nothing_acknowledged_is_lost": [
        {"calls": call("submit", 11, key="c", job=3)},
        {"calls": call("submit", 11, key="c", job=2)},
        {"runs": run("c", 3)},
    ],
    "nothing_runs_twice": [
        {"runs": run("a", 1)},
        {"jobs": Job(3, "b", "SUCCEEDED"), "runs": run("b", 3)},
    ],
    "work_goes_on": [
        {"jobs": Job(3, "c", state)} for state in ("SUCCEEDED", "FAILED", "KILLED", "PENDING")
    ],
    "no_call_fails": [{"calls": call("submit", 11, outcome="failed", key="c")}],
    "one_rm_answers_for_an_epoch": [{"calls": call("kill", 11, job=2, rm="rm3")}],
    "no_answer_comes_from_a_past_epoch": [{"calls": call("kill", 11, job=2, epoch=1, rm="rm1")}],
    "no_job_goes_back_in_time": [
        {"calls": call("status", 11, job=1, state="RUNNING")},
        {"calls": call("status", 8.6, 8.7, job=2, state="RUNNING")},
        {"calls": call("status", 11, job=1, state="KILLED")},
        {"calls": call("status", 7.6, 7.7, outcome="not-found", job=2)},
    ],
    "no_list_goes_back_in_time": [
        {"calls": call("newest", 11, job=1, state="SUCCEEDED")},
        {"calls": call("newest", 11)},
    ],
    "the_load_was_real": [{"faults": Fault("kill", ["rm2"], 11, 12)}],
}


def test_a_sound_history_passes():
    assert check(sound_history()) == {}


def test_a_history_in_which_nothing_happened_does_not_pass():
    assert len(check(History())["the_load_was_real"]) == 2


@pytest.mark.parametrize("name", [each.__name__ for each in CHECKS])
def test_a_check_alone_catches_its_faults(name):
    for additions in FAULTS[name]:
        history = sound_history()
        for part, addition in additions.items():
            getattr(history, part).append(addition)
        assert list(check(history)) == [name], additions


def test_a_history_survives_being_saved(tmp_path):
    sound_history().save(tmp_path / "history.json")
    assert History.load(tmp_path / "history.json") == sound_history()


def test_an_outage_lasts_until_any_client_is_answered_and_is_blamed_on_the_faults_in_force():
    worst = outages(sound_history())[0]
    assert (worst.start, worst.end, worst.cause) == (2.5, 5.5, "kill rm1")
    assert worst.after_mending_ms == 1500
    assert worst.overlap_ms(sound_history().leaderless) == 500
