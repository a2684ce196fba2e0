"""Beside YARN, and Nomad and Slurm if they are installed: the same trials on each, and the ratios.

It also draws docs/failover.svg.
"""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from harness import BUILD, ROOT, SHIPPED, Cluster, ZooKeeper

from .. import Bench, Figure
from . import nomad, slurm, yarn
from .chart import draw
from .minirm import Minirm, minirm
from .system import System, resident_mib, time_crash, time_freeze, time_start

STORED = "kill -9 to the next stored job"
STARTED = "kill -9 to the next task started"
LOST = "acknowledged jobs lost in a crash"
FREEZE = "freeze to the next stored job"
HANDOVER = "planned handover"
RATE = "stored submissions"
STOCK_RATE = "stored submissions from YarnClient"
START = "submit to task started, connected client"
RUN = "submit to exit of /bin/true, whole command"
MEMORY = "idle memory of the active"

UNITS = {LOST: "", RATE: "/s", STOCK_RATE: "/s", MEMORY: "MiB"}
# The measure, the peer, and how many times better than it minirm must be.
TARGETS = [
    (STORED, "YARN", 200),
    (STORED, "tuned YARN", 50),
    (STORED, "Nomad", 50),
    (STARTED, "YARN", 200),
    (FREEZE, "YARN", 20),
    (FREEZE, "Nomad", 5),
    (FREEZE, "tuned YARN", 2),
    (HANDOVER, "tuned YARN", 20),
    (RATE, "tuned YARN", 50),
    (STOCK_RATE, "tuned YARN", 5),
    (RUN, "Slurm", 3),
    (MEMORY, "YARN", 20),
]
STORED_JOBS = (100, 10_000, 100_000)


class Comparison:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.label = ""
        self.slow_trials = max(bench.trials // 5, 1)  # of those that take seconds
        self.figures: dict[str, dict[str, Figure]] = defaultdict(dict)

    def record(self, measure: str, system: str, samples: Sequence[float]) -> None:
        name = f"{measure}: {system}{self.label}"
        at_most = {LOST: 0, MEMORY: 15}.get(measure) if system == "minirm" else None
        unit = UNITS.get(measure, "ms")
        self.figures[measure][system] = self.bench.report(
            name, samples, unit, at_most=at_most, judge_worst=at_most is not None
        )

    def idle(self, name: str, system: System) -> None:
        self.record(MEMORY, name, [system.memory_mib()])
        time_start(system)
        self.record(START, name, [time_start(system) for _ in range(self.slow_trials)])

    def failovers(self, name: str, system: System, trials: int) -> None:
        crashes = [time_crash(system) for _ in range(trials)]
        self.record(STORED, name, [crash.stored_ms for crash in crashes])
        self.record(STARTED, name, [crash.started_ms for crash in crashes])
        self.record(LOST, name, [crash.lost for crash in crashes])
        self.record(FREEZE, name, [time_freeze(system) for _ in range(trials)])

    def curve(self, name: str, system: System, sizes: Sequence[int], trials: int) -> None:
        have = 0
        for size in sizes:
            count = self.bench.sized(size, minimum=100)
            system.flood(count - have)
            have = count
            last = size == sizes[-1] and name != "minirm"  # takes minutes, and is done once
            runs = range(1 if last else trials)
            times = [time_crash(system, run=False, revive=not last).stored_ms for _ in runs]
            self.record(f"{STORED}, {size:,} jobs stored", name, times)

    def measure_floor(self, zookeeper: ZooKeeper) -> None:
        floor = zookeeper.execute(BUILD / "tests/bench/floor", zookeeper.servers, self.bench.trials)
        self.record(STORED, "bare ZooKeeper", [float(ms) for ms in floor.stdout.split()])

    def measure_minirm(self, zookeeper: ZooKeeper) -> None:
        trials = self.bench.trials
        with minirm(zookeeper, nodes=1) as system:
            self.idle("minirm", system)
            servers = sum(resident_mib(zookeeper[name].pid) for name in zookeeper.names)
            self.record(MEMORY, "minirm with ZooKeeper", [system.memory_mib() + servers])
            self.record(RUN, "minirm", [system.time_whole_command() for _ in range(5 * trials)])
            self.failovers("minirm", system, trials)
            self.record(HANDOVER, "minirm", [system.time_handover() for _ in range(trials)])
        with minirm(zookeeper, nodes=0) as system:
            self.curve("minirm", system, STORED_JOBS, trials)
            self.record(RATE, "minirm", [system.flood(self.bench.sized(100_000)) for _ in range(3)])
        self.measure_stock_clients(zookeeper)

    def measure_stock_clients(self, zookeeper: ZooKeeper) -> None:
        settings: dict[str, object] = {**SHIPPED, "yarn.allow": "read,submit"}
        with Cluster(zookeeper, nodes=0, settings=settings, start=False) as cluster:
            ports = {rm: cluster.network.reserve(rm) for rm in cluster.rms}
            for rm, port in ports.items():
                cluster.configure(rm, {f"rm.{rm}.yarn": port})
            cluster.start(*cluster.rms)
            client = yarn.StockClient(cluster, yarn.client_of(ports))
            active, count = Minirm(cluster).settle(), self.bench.sized(30_000)
            rates = [client.flood(active, count) for _ in range(4)]
            self.record(STOCK_RATE, "minirm", rates[1:])

    def measure_yarn(self, zookeeper: ZooKeeper, sizes: Sequence[int]) -> None:
        trials, count = self.slow_trials, self.bench.sized(4000)
        with yarn.yarn(zookeeper, {}, nodes=1) as system:
            self.idle("YARN", system)
            self.failovers("YARN", system, trials)
        with yarn.yarn(zookeeper, yarn.TUNED, nodes=1) as system:
            self.idle("tuned YARN", system)
            self.failovers("tuned YARN", system, trials)
            system.settle()
            self.record(HANDOVER, "tuned YARN", [system.time_handover() for _ in range(2 * trials)])
        with yarn.yarn(zookeeper, yarn.TUNED_FOR_LOAD, nodes=0) as system:
            unchecked = [system.flood(count) for _ in range(4)][1:]
            checked = [system.client.flood(system.settle(), count) for _ in range(3)]
            self.record(RATE, "tuned YARN", max(unchecked, checked, key=statistics.median))
            self.record(STOCK_RATE, "tuned YARN", checked)
        if sizes:
            with yarn.yarn(zookeeper, yarn.TUNED_FOR_LOAD, nodes=0) as system:
                self.curve("tuned YARN", system, sizes, min(trials, 2))

    def measure_nomad(self) -> None:
        with nomad.nomad() as system:
            self.idle("Nomad", system)
            self.failovers("Nomad", system, self.slow_trials)
            self.record(RATE, "Nomad", [system.flood(self.bench.sized(3000)) for _ in range(3)])

    def measure_slurm(self) -> None:
        with slurm.slurm() as system:
            self.record(MEMORY, "Slurm", [system.memory_mib()])
            self.record(
                RUN, "Slurm", [system.time_whole_command() for _ in range(self.bench.trials)]
            )
            self.record(RATE, "Slurm", [system.flood(self.bench.sized(500))])
            crash = time_crash(system, run=False, revive=False)
            self.record(STORED, "Slurm", [crash.stored_ms])
            self.record(LOST, "Slurm", [crash.lost])

    def report_ratio(self, name: str, over: Figure, under: Figure, **target: Any) -> None:
        self.bench.report(name + self.label, over.median / under.median, "x", **target)
        self.bench.report("  worst against worst", over.worst / under.worst, "x", **target)

    def report_ratios(self) -> None:
        for measure, peer, target in TARGETS:
            if theirs := self.figures[measure].get(peer):
                ours = self.figures[measure]["minirm"]
                pair = (ours, theirs) if ours.unit == "/s" else (theirs, ours)
                self.report_ratio(f"{measure}: better than {peer}", *pair, at_least=target)
        ours, floor = (self.figures[STORED][name] for name in ("minirm", "bare ZooKeeper"))
        self.report_ratio(f"{STORED}: minirm against the floor", ours, floor, at_most=3)
        few, *more = (self.figures[f"{STORED}, {n:,} jobs stored"]["minirm"] for n in STORED_JOBS)
        for size, many in zip(STORED_JOBS[1:], more, strict=True):
            self.report_ratio(f"{STORED}: {size:,} jobs against 100", many, few, at_most=2)


def run(bench: Bench) -> None:
    comparison = Comparison(bench)
    if nomad.is_installed():
        comparison.measure_nomad()
    if slurm.is_installed():
        comparison.measure_slurm()
    for number, (label, zookeeper) in enumerate(bench.zookeepers()):
        comparison.label = f", {label}"
        comparison.measure_floor(zookeeper)
        comparison.measure_minirm(zookeeper)
        bench.close()  # YARN, too, gets a ZooKeeper whose heap is nearly empty
        emptied = bench.zookeeper(len(zookeeper.names))
        comparison.measure_yarn(emptied, STORED_JOBS if number == 0 else ())
        comparison.report_ratios()
    if bench.size == 1:
        panels = {
            measure: {name: figure.median for name, figure in comparison.figures[measure].items()}
            for measure in (STORED, FREEZE)
        }
        (ROOT / "docs/failover.svg").write_text(draw(panels, f"Medians{comparison.label}"))
