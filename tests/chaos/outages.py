"""The stretches in which no client was answered, and what struck the cluster in each."""

import bisect
import itertools
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from .history import Fault, History, Span

_SHOWN = 8


class Outage(NamedTuple):
    start: float
    end: float
    faults: list[Fault]

    @property
    def ms(self) -> float:
        return (self.end - self.start) * 1000

    @property
    def after_mending_ms(self) -> float:
        """How long it went on once every fault had been mended."""
        mended = max([self.start, *(fault.end for fault in self.faults)])
        return max(self.end - mended, 0) * 1000

    def overlap_ms(self, spans: list[Span]) -> float:
        return 1000 * sum(
            max(min(self.end, end) - max(self.start, start), 0) for start, end in spans
        )

    @property
    def cause(self) -> str:
        return " + ".join(map(str, self.faults)) or "no fault"


def outages(history: History) -> list[Outage]:
    """Every gap between two answers, longest first. The clients' own pace is part of each."""
    answers = sorted(call.end for call in history.calls if call.answered)
    gaps = [Outage(start, end, []) for start, end in itertools.pairwise(answers)]
    for fault in history.faults:
        first = max(bisect.bisect(answers, fault.start) - 1, 0)
        for gap in gaps[first : bisect.bisect(answers, fault.end)]:
            gap.faults.append(fault)
    return sorted(gaps, key=lambda gap: gap.ms, reverse=True)


class Report:
    """The outages of any number of rounds, by kind of fault, and the worst of them."""

    def __init__(self) -> None:
        self._totals: Counter[str] = Counter()
        self._longest: dict[tuple[str, float], Outage] = {}  # under each fault, while it was alone
        self._worst: list[tuple[float, str]] = []
        self._rounds = 0

    def add(self, history: History) -> None:
        self._rounds += 1
        terms = {call.epoch for call in history.calls if call.answered}
        self._totals.update(faults=len(history.faults), terms=len(terms))
        self._totals.update(calls=len(history.calls), jobs=len(history.jobs))
        found = outages(history)
        for outage in found:
            if len(outage.faults) == 1:
                self._longest.setdefault((outage.faults[0].kind, outage.faults[0].start), outage)
        origin = min((call.start for call in history.calls), default=0)
        for each in found[:_SHOWN]:
            line = (
                f"{each.ms:>8,.0f}{each.after_mending_ms:>13,.0f}"
                f"{each.overlap_ms(history.leaderless):>22,.0f}"
                f"{self._rounds:>7}{each.start - origin:>6.0f} s  {each.cause}"
            )
            self._worst.append((each.ms, line))

    def _by_kind(self) -> Iterator[str]:
        of_kind = defaultdict(list)
        for (kind, _), outage in self._longest.items():
            of_kind[kind].append(outage)
        for kind, found in sorted(of_kind.items()):
            ms = [outage.ms for outage in found]
            lingering = max(outage.after_mending_ms for outage in found)
            figures = (f"{each:>9,.0f}" for each in (statistics.median(ms), max(ms), lingering))
            yield f"{kind:<32}{len(ms):>8,}{''.join(figures)}"

    def __str__(self) -> str:
        lines = [
            f"{'Outage in ms':<32}{'faults':>8}{'median':>9}{'worst':>9}  worst once mended",
            *self._by_kind(),
            "",
            "   worst  once mended  ZooKeeper leaderless  round      at  under",
            *(line for _, line in sorted(self._worst, reverse=True)[:_SHOWN]),
            "",
            ", ".join(f"{count:,} {name}" for name, count in self._totals.items()),
        ]
        return "\n".join(lines)
