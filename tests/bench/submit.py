"""Jobs stored a second by minirm submit, as a whole command, with a standby following."""

from harness import SHIPPED, Cluster

from . import Bench, timed
from ._jobs import job_file

JOBS = 200_000
TRIALS = 5


def rate(cluster: Cluster, count: int, path: object, **options: object) -> float:
    ids = cluster.dir / "ids"
    with ids.open("w") as out:
        elapsed_ms = timed(cluster.run, "submit", "--file", path, stdout=out, **options)
    assert len(set(ids.read_text().split())) == count
    return count / elapsed_ms * 1000


def run(bench: Bench) -> None:
    count = bench.sized(JOBS)
    for label, zookeeper in bench.zookeepers():
        with Cluster(zookeeper, nodes=0, settings=SHIPPED) as cluster:
            single = [timed(cluster.submit, "/bin/true") for _ in range(10 * bench.trials)]
            path = job_file(cluster, count)
            named, piped = [], []
            for _ in range(TRIALS):
                named.append(rate(cluster, count, path))
                with path.open() as lines:
                    piped.append(rate(cluster, count, "-", stdin=lines))
        bench.report(f"minirm submit, one job, {label}", single, "ms")
        bench.report(f"Jobs stored from a file, checked first, {label}", named, "/s")
        bench.report(f"Jobs stored from standard input, {label}", piped, "/s")
