"""Tasks that write down each time they start: proof of what ran, from outside minirm."""

import fcntl
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import IO, NamedTuple

from .waiting import wait_until

# One short append is atomic. A gate is a file that the test holds locked.
_SCRIPT = (
    'echo "$1 $MINIRM_JOB_ID $MINIRM_TASK_INDEX $MINIRM_ATTEMPT $MINIRM_NODE" >>"$2"; '
    '[ -z "$3" ] || flock -s "$3" true; eval "$4"'
)


class Run(NamedTuple):
    label: str
    job: int
    task: int
    attempt: int
    node: str


class Ledger:
    def __init__(self, directory: Path) -> None:
        self.path = directory / "ledger"
        self.path.touch()
        self.path.chmod(0o666)
        self._gates: dict[str, IO[str]] = {}

    def task(self, label: object, *, gate: str = "", then: str = "") -> list[str]:
        """A command that notes `label`, waits for `gate` to open, and runs the script `then`."""
        gate_path = f"{self.path}.{gate}" if gate else ""
        if gate and gate not in self._gates:
            self._gates[gate] = Path(gate_path).open("w")  # noqa: SIM115
            fcntl.flock(self._gates[gate], fcntl.LOCK_EX)
        return ["/bin/sh", "-c", _SCRIPT, "ledger", str(label), str(self.path), gate_path, then]

    def open(self, gate: str) -> None:
        """Lets the tasks at `gate` go on, and all that come to it later."""
        self._gates[gate].close()

    def runs(self, label: object = None) -> list[Run]:
        """Every start so far, or those of one label, in order."""
        rows = (line.split(" ") for line in self.path.read_text().split("\n")[:-1])
        runs = [Run(row[0], int(row[1]), int(row[2]), int(row[3]), row[4]) for row in rows]
        return [run for run in runs if label is None or run.label == str(label)]

    def wait_for(self, label: object = None, count: int = 1) -> list[Run]:
        """Waits until `count` tasks have started, with this label if one is given."""
        wait_until(lambda: len(self.runs(label)) >= count, f"{count} of {label or 'any'} to start")
        return self.runs(label)

    def assert_ran_once(self, labels: Iterable[object], tasks: int = 1) -> None:
        """Each of the `tasks` tasks of each label started once, and nothing else did."""
        expected = Counter((str(label), task) for label in labels for task in range(tasks))
        ran = Counter((run.label, run.task) for run in self.runs())
        assert not expected - ran, f"never ran: {list(expected - ran)[:20]}"
        assert not ran - expected, f"ran too often: {list(ran - expected)[:20]}"
