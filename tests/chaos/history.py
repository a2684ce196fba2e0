"""All that a round saw. Times are those of time.monotonic()."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from harness import Call
from harness.ledger import Run


class Fault(NamedTuple):
    kind: str
    members: list[str]
    start: float
    end: float

    def __str__(self) -> str:
        return f"{self.kind} {' '.join(self.members)}"


class Span(NamedTuple):
    start: float
    end: float


class Job(NamedTuple):
    id: int
    name: str  # the key that it was submitted with, and its label in the ledger
    state: str


@dataclass
class History:
    calls: list[Call] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)  # as the tasks themselves wrote
    jobs: list[Job] = field(default_factory=list)  # as listed once all had healed and finished
    leaderless: list[Span] = field(default_factory=list)  # no ZooKeeper server claimed to lead

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(self, default=vars))

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = json.loads(path.read_text())
        return cls(
            [Call(**call) for call in saved["calls"]],
            [Fault(*fault) for fault in saved["faults"]],
            [Run(*run) for run in saved["runs"]],
            [Job(*job) for job in saved["jobs"]],
            [Span(*span) for span in saved["leaderless"]],
        )
