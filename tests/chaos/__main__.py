"""Runs a scenario, checks its history, and reports."""

import argparse
import os
import random
import sys
import traceback
from pathlib import Path

from harness import BUILD

from . import scenarios
from .checker import check
from .history import History
from .outages import Report
from .timeline import draw

_SHOWN_VIOLATIONS = 5
_SEEDS = 10**6


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/run chaos", description="Exits with 1 if a promise was broken."
    )
    parser.add_argument("--seed", type=int, default=random.randrange(_SEEDS), metavar="N")
    parser.add_argument(
        "--out", type=Path, default=BUILD / "chaos", metavar="DIR", help="default: build/chaos"
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--minutes", type=float, default=5, metavar="M", help="how long to go on (default 5)")
    add("--failovers", type=int, metavar="N", help="only kill the active, N times; needs no root")
    add("--check", type=Path, metavar="FILE", help="only judge an earlier run's history.json")
    arguments = parser.parse_args()
    if arguments.minutes <= 0 or (arguments.failovers is not None and arguments.failovers < 1):
        parser.error("--minutes and --failovers must be above 0")
    if os.geteuid() != 0 and not arguments.failovers and not arguments.check:
        parser.error("network namespaces need root; use sudo, or --failovers")
    return arguments


def record(play: scenarios.Round, seed: int, out: Path) -> History | None:
    """Returns what was seen, unless the round broke off."""
    history = History()
    out.mkdir(parents=True, exist_ok=True)
    try:
        play(history, out, seed)
    except Exception:
        traceback.print_exc()
        print("FAILED: the round broke off. Its last faults:", *history.faults[-3:], sep="\n  ")
        return None
    finally:
        history.save(out / "history.json")
        if history.calls:
            (out / "timeline.svg").write_text(draw(history))
    return history


def judge(history: History, report: Report) -> bool:
    report.add(history)
    broken = check(history)
    for name, violations in broken.items():
        print(f"VIOLATED, {len(violations)} times: {name}")
        print(*(f"  {violation}" for violation in violations[:_SHOWN_VIOLATIONS]), sep="\n")
    return not broken


def play_all(arguments: argparse.Namespace, report: Report) -> bool:
    """Each round's seed follows from the last, so that any round can be replayed by itself."""
    seed = arguments.seed
    with (
        scenarios.failovers(arguments.failovers)
        if arguments.failovers
        else scenarios.chaos(arguments.minutes)
    ) as rounds:
        for number, play in enumerate(rounds, 1):
            out = arguments.out / str(seed)
            print(f"Round {number} of {len(rounds)}, seed {seed}, in {out}", flush=True)
            history = record(play, seed, out)
            if not history or not judge(history, report):
                return False
            seed = random.Random(seed).randrange(_SEEDS)
    return True


def main() -> int:
    arguments = parse_arguments()
    report = Report()
    if arguments.check:
        sound = judge(History.load(arguments.check), report)
    else:
        sound = play_all(arguments, report)
    print(f"\n{report}")
    print("No promise was broken." if sound else "FAILED: see above.")
    return int(not sound)


sys.exit(main())
