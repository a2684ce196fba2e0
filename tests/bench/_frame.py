"""What a benchmark is given: its size, ZooKeepers to share, and a table to report to."""

import contextlib
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from harness import Client, Cluster, ZooKeeper


def now_ms() -> float:
    """CLOCK_MONOTONIC, which all processes share."""
    return time.monotonic() * 1000


def timed(action: Callable[..., object], *args: Any, **options: Any) -> float:
    """How many milliseconds the call takes."""
    start = now_ms()
    action(*args, **options)
    return now_ms() - start


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Figure:
    name: str
    samples: Sequence[float]
    unit: str
    at_most: float | None
    at_least: float | None
    judge_worst: bool

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def worst(self) -> float:
        more_is_better = self.at_least is not None or self.unit.endswith("/s")
        return min(self.samples) if more_is_better else max(self.samples)

    @property
    def verdict(self) -> str:
        value = self.worst if self.judge_worst else self.median
        if self.at_most is not None:
            return "met" if value <= self.at_most else "MISSED"
        if self.at_least is not None:
            return "met" if value >= self.at_least else "MISSED"
        return ""

    def cells(self) -> list[str]:
        def amount(value: float) -> str:
            return f"{_number(value)} {self.unit}".strip()

        bounds = {"≤": self.at_most, "≥": self.at_least}
        target = "".join(f"{sign} {amount(n)}" for sign, n in bounds.items() if n is not None)
        if self.judge_worst:
            target = f"worst {target}"
        trials = str(len(self.samples))
        return [self.name, trials, amount(self.median), amount(self.worst), target, self.verdict]


class Bench:
    def __init__(self, size: float, trials: int | None, ensembles: Sequence[int]) -> None:
        self.size = size
        self.trials = trials or self.sized(21, minimum=3)
        self.figures: list[Figure] = []
        self._ensembles = ensembles
        self._stack = contextlib.ExitStack()
        self._zookeeper: ZooKeeper | None = None

    def sized(self, full: int, minimum: int = 1) -> int:
        """A count or a duration, scaled by --size."""
        return max(round(full * self.size), minimum)

    def zookeeper(self, servers: int = 1) -> ZooKeeper:
        """A ZooKeeper that syncs to disk. It lasts until one of another size is asked for."""
        if not self._zookeeper or len(self._zookeeper.names) != servers:
            self.close()
            self._zookeeper = self._stack.enter_context(ZooKeeper(servers, production=True))
            self._warm_up(self._zookeeper)
        return self._zookeeper

    def _warm_up(self, zookeeper: ZooKeeper) -> None:
        """A real ZooKeeper has been up for long enough to have compiled its hot paths."""
        with Cluster(zookeeper, nodes=0) as cluster:
            client = Client(cluster)
            for _ in range(self.sized(10_000)):
                client.submit()

    def zookeepers(self) -> Iterator[tuple[str, ZooKeeper]]:
        """One of each size in --zk-servers, with a label for the figures' names."""
        for servers in self._ensembles:
            yield f"{servers} ZK", self.zookeeper(servers)

    def report(
        self,
        name: str,
        samples: Sequence[float] | float,
        unit: str = "",
        *,
        at_most: float | None = None,
        at_least: float | None = None,
        judge_worst: bool = False,
    ) -> Figure:
        """Adds a row. Its target is for the median, unless `judge_worst`."""
        samples = list(samples) if isinstance(samples, Sequence) else [samples]
        figure = Figure(name, samples, unit, at_most, at_least, judge_worst)
        self.figures.append(figure)
        print("  " + "  ".join(figure.cells()), file=sys.stderr, flush=True)
        return figure

    def table(self) -> str:
        """Markdown that also reads well as text."""
        rows = [["Figure", "Trials", "Median", "Worst", "Target", ""]]
        rows += [figure.cells() for figure in self.figures]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)

    def close(self) -> None:
        self._zookeeper = None
        self._stack.close()
