"""Holds a history against the promises. Each check yields its violations, in words."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from harness import Call

from .history import History

Violations = Iterator[str]

ENDED = ("SUCCEEDED", "FAILED", "KILLED")


def _succeeded(history: History, op: str) -> list[Call]:
    return [call for call in history.calls if call.op == op and call.outcome == "ok"]


def _regressions(
    calls: Iterable[Call], value: Callable[[Call], int]
) -> Iterator[tuple[Call, Call]]:
    """Pairs in which the second call began after the first had ended, yet saw a lower value."""
    by_end = sorted(calls, key=lambda call: call.end)
    highest: Call | None = None
    ended = 0
    for call in sorted(by_end, key=lambda call: call.start):
        while by_end[ended].end < call.start:
            if not highest or value(by_end[ended]) > value(highest):
                highest = by_end[ended]
            ended += 1
        if highest and value(call) < value(highest):
            yield highest, call


def nothing_acknowledged_is_lost(history: History) -> Violations:
    jobs = {job.id: job for job in history.jobs}
    stored = {(job.id, job.name) for job in history.jobs}
    for call in _succeeded(history, "submit"):
        if (call.job, call.key) not in stored:
            yield f"{call} was acknowledged, but that id ended as {jobs.get(call.job)}"
    for run in history.runs:
        if (run.job, run.label) not in stored:
            yield f"{run} was launched, but that id ended as {jobs.get(run.job)}"


def nothing_runs_twice(history: History) -> Violations:
    for label, count in Counter(run.label for run in history.runs).items():
        if count > 1:
            yield f"{label} ran {count} times"
    for name, count in Counter(job.name for job in history.jobs).items():
        if count > 1:
            yield f"the key {name} made {count} jobs"


def work_goes_on(history: History) -> Violations:
    """Every task exits with 0, and no node is away for `lost-after`. So only a kill ends one."""
    ran = {run.job for run in history.runs}
    killed = {call.job for call in history.calls if call.op == "kill"}
    for job in history.jobs:
        if job.state == "SUCCEEDED" and job.id not in ran:
            yield f"{job} never ran"
        elif job.state != "SUCCEEDED" and not (job.state == "KILLED" and job.id in killed):
            yield f"{job} should have succeeded"


def no_call_fails(history: History) -> Violations:
    """A client may run out of patience, but a failover is no error."""
    for call in history.calls:
        if call.outcome == "failed":
            yield str(call)


def one_rm_answers_for_an_epoch(history: History) -> Violations:
    answered = defaultdict(set)
    for call in history.calls:
        if call.answered and call.rm:
            answered[call.epoch].add(call.rm)
    for epoch, rms in answered.items():
        if len(rms) > 1:
            yield f"{' and '.join(sorted(rms))} answered for epoch {epoch}"


def no_answer_comes_from_a_past_epoch(history: History) -> Violations:
    answered = (call for call in history.calls if call.answered)
    for earlier, later in _regressions(answered, lambda call: call.epoch):
        yield f"{later} began after {earlier}"


def _progress(call: Call) -> int:
    """RUNNING is no further than PENDING: a launch that never began returns to the queue."""
    if call.outcome == "not-found":
        return 0
    return 2 if call.op == "kill" or call.state in ENDED else 1


def no_job_goes_back_in_time(history: History) -> Violations:
    final = {job.id: job.state for job in history.jobs}
    about = defaultdict(list)
    for call in history.calls:
        if call.answered and call.job:
            about[call.job].append(call)
        if call.state in ENDED and call.state != final.get(call.job):
            yield f"{call} saw an end, but the job ended as {final.get(call.job)}"
    for calls in about.values():
        for earlier, later in _regressions(calls, _progress):
            if later.op != "submit":  # its answer says only that the job exists
                yield f"{later} began after {earlier}"


def no_list_goes_back_in_time(history: History) -> Violations:
    sightings = (call for call in history.calls if call.outcome == "ok")
    for earlier, later in _regressions(sightings, lambda call: call.job):
        if later.op == "newest":
            yield f"{later} began after {earlier}"


def the_load_was_real(history: History) -> Violations:
    """A cluster that does nothing breaks no other promise."""
    if not history.runs:
        yield "no task ran"
    healed = max((fault.end for fault in history.faults), default=0)
    if not any(call.start > healed for call in _succeeded(history, "submit")):
        yield "no job was stored after the last fault"


CHECKS = [
    nothing_acknowledged_is_lost,
    nothing_runs_twice,
    work_goes_on,
    no_call_fails,
    one_rm_answers_for_an_epoch,
    no_answer_comes_from_a_past_epoch,
    no_job_goes_back_in_time,
    no_list_goes_back_in_time,
    the_load_was_real,
]


def check(history: History) -> dict[str, list[str]]:
    """The violations, by the name of each check that found any."""
    found = {each.__name__: list(each(history)) for each in CHECKS}
    return {name: violations for name, violations in found.items() if violations}
