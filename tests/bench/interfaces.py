"""The live page, each HTTP path and each command: with few, with large and with 1,000,000 jobs.

The figures sum up a table of every request, which is printed first. Left out are `yarn-site`, which
only reads the configuration, and `cluster`, which only starts and signals processes.
"""

import random
import re
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from harness import wait_until
from harness.browser import chromium, run_in_each_page, text_of
from harness.web import WebCluster

from . import Bench, timed
from ._jobs import job_file

FEW, MANY, LARGE_BYTES = 100, 1_000_000, 100_000
TRIALS, KILLS = 7, 5
SETTINGS = {"jobs.keep-finished": 2 * MANY}
REST = "/ws/v1/cluster"
FILL = "minirm submit --file, of all the jobs"

# Their answers are small, so their times should not depend on the number of jobs.
PATHS = [
    *["/", "/page.css", "/page.js", "/icon.svg", "/metrics", "/health", "/isActive", "/api/state"],
    *["/api/jobs", "/api/jobs?state=succeeded"],
    *[f"{REST}/{path}" for path in ["info", "metrics", "nodes", "nodes/node1:0", "apps?limit=20"]],
    *[f"{REST}/apps{tail}" for tail in ["?states=RUNNING", "/application_0_0001"]],
    f"{REST}/apps/application_0_0001/state",
]
COMMANDS = [
    *["status 1", "logs 1", "wait 1", "list --last 20", "list --state running", "nodes", "queues"],
    *["ha status", "ha history", "ha check-health rm1", "check", "token list"],
]
# These read every job, and are run once.
WHOLE_PATHS = [f"{REST}/apps", f"{REST}/apps?name=none"]
WHOLE_COMMANDS = ["list", "list --json", "list --name none", "ha dump"]

# Notes when the page first shows a job, and when it first shows each headline.
OBSERVER = """
window.seen = {};
new MutationObserver(() => {
    if (document.querySelector("#jobs tr")) seen.jobs ??= performance.now();
    seen[document.querySelector("#headline")?.firstChild?.data] ??= Date.now();
}).observe(document, {childList: true, subtree: true});
"""


class Trial:
    """Times requests to one cluster, and notes the longest turn of an RM's loop during each.

    A turn is measured in CPU time, and rounded up to a bound of the RMs' histogram.
    """

    def __init__(self, cluster: WebCluster, trials: int, padding: int) -> None:
        self.cluster = cluster
        self.trials = trials
        self.command = ["true", "x" * padding]
        self.times: defaultdict[str, list[float]] = defaultdict(list)
        self.turns: defaultdict[str, float] = defaultdict(float)
        self.whole: list[str] = []

    def _count_turns(self) -> dict[float, float]:
        """The turns so far in each bucket of the RMs' histograms, by its upper bound in ms."""
        turns: defaultdict[float, float] = defaultdict(float)
        for rm in filter(lambda rm: self.cluster[rm].running, self.cluster.rms):
            below = 0.0
            for name, count in self.cluster.metrics(rm).items():
                if bound := re.match(r'minirm_loop_turn_cpu_seconds_bucket\{le="(.*)"', name):
                    turns[1000 * float(bound[1])] += count - below
                    below = count
        return turns

    def time(self, name: str, action: Callable[[], Any], whole: bool = False) -> Any:
        results: list[Any] = []
        before = self._count_turns()
        self.times[name].append(timed(lambda: results.append(action())))
        bounds = [bound for bound, count in self._count_turns().items() if count > before[bound]]
        self.turns[name] = max([self.turns[name], *bounds])
        self.whole += [name] * whole
        return results[0]

    def run(self, words: str, *more: object, whole: bool = False, **options: Any) -> str:
        action = partial(self.cluster.run, *words.split(), *more, **options)
        return str(self.time(f"minirm {words}", action, whole).stdout).strip()

    def get(self, rm: str, path: str, whole: bool = False) -> None:
        answer = self.time(f"GET {path}", partial(self.cluster.get, rm, path), whole)
        assert answer.status == 200, path

    def _change_jobs(self) -> None:
        self.run("run", "--", *self.command)
        job = self.run("submit", "--vcores", 99, "--", *self.command)
        self.run("kill", job)
        self.cluster.run("kill", self.run("rerun", job))
        path = job_file(self.cluster, 10, command=self.command)
        self.cluster.run("wait", *self.run("submit --file", path).split())

    def _administer(self) -> None:
        cluster = self.cluster
        self.run("token create", "--user", "ann", "--role", "read")
        (token,) = cluster.json("token", "list")
        self.run("token renew", token["id"])
        self.run("token revoke", token["id"])
        self.run("key create", "spare.key")
        (cluster.dir / "spare.key").unlink()
        self.time("minirm ha watch, to a whole picture", self._start_watching)

    def _start_watching(self) -> None:
        with self.cluster.background("ha", "watch") as watch:
            assert watch.stdout and any(" jobs: " in line for line in watch.stdout)
            watch.kill()

    def _search(self, rm: str) -> None:
        """As the page does."""
        page: Any = {"next": ""}
        while page["next"] != 0:
            page = self.cluster.get(rm, f"/api/jobs?search=none&from={page['next']}").json

    def _transitions(self) -> None:
        """After each of these the scheduler looks again at every job that fits no node."""
        self.run("drain", "node1")
        self.run("undrain", "node1")
        self.run("ha failover")
        self.cluster.wait_ready()
        self.run("ha transition-to-active", self.cluster.standbys()[0])
        self.run("ha transition-to-standby", self.cluster.wait_ready())

    def measure(self) -> None:
        for _ in range(self.trials):
            active = self.cluster.wait_ready()
            for path in PATHS:
                self.get(active, path)
            for words in COMMANDS:
                self.run(words)
            self._change_jobs()
            self._administer()
        active = self.cluster.wait_ready()
        self.time("The page's search, finding nothing", partial(self._search, active), whole=True)
        for path in WHOLE_PATHS:
            self.get(active, path, whole=True)
        for words in WHOLE_COMMANDS:
            self.run(words, whole=True, stdout=subprocess.DEVNULL, timeout=600)
        self.run("ha backup", "backup", whole=True, timeout=600)
        self._transitions()

    def measure_replacing(self) -> None:
        """This comes last: it ends every job, and then leaves none."""
        cluster = self.cluster
        cluster.stop("node1")
        cluster.wait_node("node1", "UNREACHABLE")
        self.run("nodes remove", "node1")
        self._stop_rms()
        self.run("key replace", whole=True, timeout=600)
        self.run("ha restore", "backup", "--confirm", cluster.id, whole=True, timeout=600)
        cluster.start("rm1")
        cluster.active()
        self.run("wait --all", status=1)
        self._stop_rms()
        self.run("ha format", "--confirm", cluster.id, whole=True)

    def _stop_rms(self) -> None:
        for rm in [*self.cluster.standbys(), self.cluster.active()]:
            if self.cluster[rm].running:
                self.cluster.stop(rm)


def seen(browser: Any, what: str) -> float:
    return float(wait_until(lambda: browser.execute_script("return seen[arguments[0]]", what)))


def time_page_load(cluster: WebCluster, browser: Any) -> float:
    time.sleep(0.3)  # the browser is still painting the last one
    browser.get(cluster.url(cluster.active()))
    return seen(browser, "jobs")


def time_bare_load(cluster: WebCluster, browser: Any) -> float:
    """What the browser needs for any page."""
    browser.get(f"{cluster.url(cluster.active())}/health")
    return float(browser.execute_script("return performance.getEntries()[0].duration"))


def time_kill_on_page(cluster: WebCluster, browser: Any) -> float:
    old, (new,) = cluster.wait_ready(), cluster.standbys()
    wait_until(lambda: cluster.metrics(new)["minirm_standby_ready"])
    browser.get(cluster.url(old))
    wait_until(lambda: text_of(browser, "#jobs tr"))
    time.sleep(random.uniform(0.25, 0.5))  # anywhere between two polls
    killed_ms = time.time() * 1000
    cluster.kill(old)
    shown_ms = seen(browser, f"{new} is active")
    cluster.start(old)
    return shown_ms - killed_ms


def measure_page(bench: Bench, cluster: WebCluster, label: str) -> None:
    with chromium(cluster) as browser:
        run_in_each_page(browser, OBSERVER)
        loads = [time_page_load(cluster, browser) for _ in range(1 + min(bench.trials, TRIALS))]
        bare = [time_bare_load(cluster, browser) for _ in loads]
        kills = [time_kill_on_page(cluster, browser) for _ in range(min(bench.trials, KILLS))]
    bench.report(f"Page load, {label}", loads[1:], "ms", at_most=200)
    bench.report("  of a page of one line", bare[1:], "ms")
    name = f"kill -9 to the new active on an open page, {label}"
    bench.report(name, kills, "ms", at_most=1000, judge_worst=True)


def measure(bench: Bench, label: str, count: int, padding: int) -> Trial:
    with WebCluster(bench.zookeeper(), settings=SETTINGS) as cluster:
        trial = Trial(cluster, min(bench.trials, TRIALS), padding)
        cluster.run("run", "--", "echo", trial.command[1])
        waiting = job_file(cluster, count - 1, command=trial.command, vcores=99)
        fill = partial(cluster.run, "submit", "--file", waiting, timeout=600)
        trial.time(FILL, fill, whole=True)
        trial.measure()
        if not padding:
            measure_page(bench, cluster, label)
        cluster.wait_ready()
        trial.measure_replacing()

    small = {name: times for name, times in trial.times.items() if name not in trial.whole}
    for kind, what in {"GET": "HTTP path", "minirm": "command"}.items():
        slowest = max((t for name, t in small.items() if kind in name), key=statistics.median)
        bench.report(f"Slowest {what} with a small answer, {label}", slowest, "ms")
    longest = max(turn for name, turn in trial.turns.items() if name != FILL)
    bench.report(f"No request holds the loop longer than, {label}", longest, "ms", at_most=10)
    bench.report("  nor, while they are submitted, than", trial.turns[FILL], "ms", at_most=10)
    return trial


def print_table(trials: dict[str, Trial]) -> None:
    print(f"\n{'Median ms (longest turn, at most)':<50}", *(f"{label:>22}" for label in trials))
    for name in next(iter(trials.values())).times:
        cells = [
            f"{statistics.median(t.times[name]):,.1f} ({t.turns[name]:g})" for t in trials.values()
        ]
        print(f"{name:<50}", *(f"{cell:>22}" for cell in cells))


def run(bench: Bench) -> None:
    many = bench.sized(MANY, minimum=10 * FEW)
    cases = {
        f"{FEW} jobs": (FEW, 0),
        f"{FEW} jobs of 100 KB": (FEW, LARGE_BYTES),
        f"{many:,} jobs": (many, 0),
    }
    trials = {label: measure(bench, label, *case) for label, case in cases.items()}
    print_table(trials)
    for name in ["minirm list", f"GET {REST}/apps", "minirm ha backup"]:
        bench.report(f"{name}, {many:,} jobs", trials[f"{many:,} jobs"].times[name], "ms")
