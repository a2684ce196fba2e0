"""The benchmarks: `tests/run bench [NAME]... [--size FRACTION]`.

Each module here whose name does not start with "_" is a topic. Its docstring's first line says
what it measures, and its `run(bench)` measures it:

    def run(bench: Bench) -> None:
        with Cluster(bench.zookeeper(), settings=SHIPPED) as cluster:
            times = [timed(cluster.run, "run", "--", "true") for _ in range(bench.trials)]
        bench.report("minirm run -- true", times, "ms", at_most=15)
"""

from ._frame import Bench, Figure, now_ms, timed

__all__ = ["Bench", "Figure", "now_ms", "timed"]
