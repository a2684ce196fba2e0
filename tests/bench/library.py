"""Each call of libzkha, with 100 and with 1,000,000 keys, and with small and 100 KB values.

The map is filled with 16-byte values. The 100 KB ones replace a few of them, as a million would not
fit in ZooKeeper's memory.
"""

import secrets
import statistics
from collections import defaultdict

from harness import BUILD, Sandbox

from . import Bench


def run(bench: Bench) -> None:
    servers = bench.zookeeper().servers
    figures: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    with Sandbox() as box:
        for keys in (100, bench.sized(1_000_000, minimum=1000)):
            arguments = (servers, f"calls-{secrets.token_hex(4)}", keys, bench.trials)
            output = box.execute(BUILD / "tests/bench/calls", *arguments, timeout=300).stdout
            for line in output.splitlines():
                call, microseconds = line.split("\t")
                figures[call][keys].append(float(microseconds))

    for call, by_keys in figures.items():
        for keys, samples in by_keys.items():
            unit, scale = ("ms", 1000) if statistics.median(samples) >= 1000 else ("µs", 1)
            bench.report(f"{call}, {keys:,} keys", [each / scale for each in samples], unit)
