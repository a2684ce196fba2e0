"""The stretches in which no client was answered, and what struck the cluster in each."""

import bisect
import itertools
import statistics
from collections import defaultdict
from typing import NamedTuple

from .history import Fault, History, Span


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


def _by_kind(longest_first: list[Outage]) -> list[str]:
    """Takes each fault's longest outage while it alone was in force."""
    of_kind: defaultdict[str, dict[float, Outage]] = defaultdict(dict)
    for outage in longest_first:
        if len(outage.faults) == 1:
            of_kind[outage.faults[0].kind].setdefault(outage.faults[0].start, outage)
    lines = [f"{'Outage in ms':<32}{'faults':>8}{'median':>9}{'worst':>9}  worst once mended"]
    for kind, found in sorted(of_kind.items()):
        ms = [outage.ms for outage in found.values()]
        lingering = max(outage.after_mending_ms for outage in found.values())
        figures = (f"{each:>9,.0f}" for each in (statistics.median(ms), max(ms), lingering))
        lines.append(f"{kind:<32}{len(ms):>8,}{''.join(figures)}")
    return lines


def summary(history: History) -> str:
    found = outages(history)
    origin = min((call.start for call in history.calls), default=0)
    lines = [*_by_kind(found), "", "   worst  once mended  ZooKeeper leaderless      at  under"]
    lines += [
        f"{each.ms:>8,.0f}{each.after_mending_ms:>13,.0f}"
        f"{each.overlap_ms(history.leaderless):>22,.0f}"
        f"{each.start - origin:>6.0f} s  {each.cause}"
        for each in found[:8]
    ]
    return "\n".join(lines)
