"""From killing a Redis primary to the next accepted write, under minirm-zkfc and under Sentinel.

The client is the same for both. It offers writes to each copy every 5 ms and asks nobody who the
primary is, so neither side pays for telling it. The sidecars are set up as docs/sidecar.md
says, with a health check each second; `down-after-milliseconds 1000` gives Sentinel the same time.
Both see the dead primary's connection break. Sentinel sits out its timer even so, while the
sidecar's watch-command has it check at once. One more row shows the sidecar with no such command.
"""

import contextlib
import random
import signal
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from harness import SHIPPED, Network, Sandbox, ZooKeeper, wait_until
from harness.cluster import Settings
from harness.services import RedisPair, Writers, redis_client, redis_sender, redis_server

from . import Bench

PAUSE = 0.005
SENTINELS = 3


def outage_ms(writers: Writers, kill_primary: Callable[[], None]) -> float:
    writers.next_on("db1")
    time.sleep(random.uniform(0.5, 1.5))  # the kill falls anywhere between two checks
    start = time.monotonic()
    kill_primary()
    first = writers.next_on("db2", since=start)
    assert writers.reigns() == ["db1", "db2"]
    return (first.end - start) * 1000


def under_sidecars(zookeeper: ZooKeeper, section: Settings | None = None) -> float:
    with RedisPair(zookeeper, section, SHIPPED) as pair, pair.writers(PAUSE) as writers:
        return outage_ms(writers, lambda: pair.signal_server("db1", signal.SIGKILL))


def under_sentinel(*settings: str) -> float:
    with Sandbox() as box, contextlib.closing(Network()) as network:
        servers = {copy: network.reserve() for copy in ("db1", "db2")}
        primary = "{} {}".format(*servers["db1"])
        redis_server(box, "db1", servers["db1"]).start()
        redis_server(box, "db2", servers["db2"], f"replicaof {primary}").start()
        # A Sentinel that starts before the replica has connected learns of it 10 s later.
        box["db2"].wait_for_log("Finished with success")

        watchers = [network.reserve() for _ in range(SENTINELS)]
        for number, address in enumerate(watchers):
            lines = [f"sentinel monitor svc {primary} {SENTINELS // 2 + 1}", *settings]
            redis_server(box, f"sentinel{number}", address, *lines).start()
        for number in range(SENTINELS):
            box[f"sentinel{number}"].wait_for_log(r"\+sentinel ", count=SENTINELS - 1)
        for client in map(redis_client, watchers):
            wait_until(
                lambda: [
                    r for r in client.sentinel_slaves("svc") if r["master-link-status"] == "ok"
                ],
                "Sentinel to have seen the replica in step",
            )
        with Writers.running(list(servers), redis_sender(servers), PAUSE) as writers:
            return outage_ms(writers, box["db1"].kill)


def run(bench: Bench) -> None:
    trials = min(bench.trials, 15)
    zookeeper = bench.zookeeper()
    ours, polling, alike = [], [], []
    for _ in range(trials):
        ours.append(under_sidecars(zookeeper))
        polling.append(under_sidecars(zookeeper, {"watch-command": None}))
        alike.append(under_sentinel("sentinel down-after-milliseconds svc 1000"))
    # These spend half a minute waiting, so they do it side by side.
    with ThreadPoolExecutor(3) as threads:
        stock = list(threads.map(lambda _: under_sentinel(), range(3)))

    name = "Redis primary killed to next write"
    median = bench.report(f"{name}, minirm-zkfc", ours, "ms").median
    bench.report(f"{name}, minirm-zkfc (no watch-command)", polling, "ms")
    for label, samples, target in [("its defaults", stock, 0.1), ("down after 1 s", alike, 0.5)]:
        bench.report(f"{name}, Sentinel ({label})", samples, "ms")
        ratio = median / statistics.median(samples)
        bench.report(f"minirm-zkfc / Sentinel ({label})", ratio, at_most=target)
