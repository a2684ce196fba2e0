"""A task that prints 1 GiB: its speed, the memory on its way, and other calls meanwhile."""

import contextlib
import time

import psutil

from harness import SHIPPED, Cluster

from . import Bench, now_ms, timed
from ._jobs import resident_bytes

MIB = 1 << 20
SAMPLE_EVERY_S = 0.05


def run(bench: Bench) -> None:
    size = bench.sized(1024 * MIB)
    script = f"seq inf | head -c {size}"  # no two pieces are alike, so a repeat would show
    with Cluster(bench.zookeeper(), settings=SHIPPED) as cluster:
        expected = cluster.execute("sh", "-c", f"{script} | cksum").stdout
        idle = [timed(cluster.run, "nodes") for _ in range(bench.trials)]
        pids = {"RM": cluster[cluster.active()].pid, "agent": cluster["node1"].pid}

        start_ms = now_ms()
        client = cluster.background("run", "--", "sh", "-c", script)
        checksum = cluster.spawn("cksum", stdin=client.stdout)
        pids["minirm run"] = client.pid
        peaks = dict.fromkeys(pids, 0)
        busy = []
        while client.poll() is None:
            busy.append(timed(cluster.run, "nodes"))
            with contextlib.suppress(psutil.NoSuchProcess):
                peaks = {name: max(peaks[name], resident_bytes(pid)) for name, pid in pids.items()}
            time.sleep(SAMPLE_EVERY_S)
        elapsed_s = (now_ms() - start_ms) / 1000
        assert (client.returncode, checksum.communicate()[0]) == (0, expected)

    bench.report(f"{size / MIB:,.0f} MiB of output, whole", size / MIB / elapsed_s, "MiB/s")
    for name, peak in peaks.items():
        bench.report(f"Peak memory of {name} meanwhile", peak / MIB, "MiB", at_most=32)
    bench.report("minirm nodes, idle", idle, "ms")
    bench.report("minirm nodes meanwhile", busy, "ms", at_most=50)
