"""Runs a scenario, checks its history, and reports."""

import argparse
import os
import secrets
import sys
import traceback
from pathlib import Path

from harness import BUILD

from . import scenarios
from .checker import check
from .history import History
from .outages import summary
from .timeline import draw

_SHOWN_VIOLATIONS = 5


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/run chaos", description="Exits with 1 if a promise was broken."
    )
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), metavar="N")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: build/chaos/SEED")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--minutes", type=float, default=5, metavar="M", help="how long to go on (default 5)")
    add("--failovers", type=int, metavar="N", help="only kill the active, N times; needs no root")
    add("--check", type=Path, metavar="FILE", help="only judge an earlier run's history.json")
    arguments = parser.parse_args()
    if os.geteuid() != 0 and not arguments.failovers and not arguments.check:
        parser.error("network namespaces need root; use sudo, or --failovers")
    return arguments


def record(arguments: argparse.Namespace) -> tuple[History, bool]:
    """Returns what was seen, and whether the run came to its end."""
    if arguments.check:
        return History.load(arguments.check), True
    print(f"Seed {arguments.seed}", flush=True)
    history = History()
    out = arguments.out or BUILD / "chaos" / str(arguments.seed)
    out.mkdir(parents=True, exist_ok=True)
    try:
        if arguments.failovers:
            scenarios.failovers(history, out, arguments.seed, arguments.failovers)
        else:
            scenarios.chaos(history, out, arguments.seed, arguments.minutes)
    except Exception:
        traceback.print_exc()
        print("The last faults:", *history.faults[-3:], sep="\n  ")
        return history, False
    finally:
        history.save(out / "history.json")
        if history.calls:
            (out / "timeline.svg").write_text(draw(history))
        print(f"The history, its timeline and the logs are in {out}")
    return history, True


def main() -> int:
    history, complete = record(parse_arguments())
    if not complete:
        print("FAILED: the run broke off")
        return 1
    terms = {call.epoch for call in history.calls if call.answered}
    print(f"\n{summary(history)}\n")
    print(
        f"{len(history.faults):,} faults, {len(terms):,} terms, {len(history.calls):,} calls, "
        f"{len(history.jobs):,} jobs"
    )
    broken = check(history)
    for name, violations in broken.items():
        print(f"VIOLATED, {len(violations)} times: {name}")
        print(*(f"  {violation}" for violation in violations[:_SHOWN_VIOLATIONS]), sep="\n")
    if not broken:
        print("No promise was broken.")
    return int(bool(broken))


sys.exit(main())
