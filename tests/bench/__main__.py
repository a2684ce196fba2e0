"""Finds the topics, runs those asked for, and prints the table."""

import argparse
import contextlib
import dataclasses
import importlib
import json
import pkgutil
import sys
import traceback
from pathlib import Path
from types import ModuleType

from . import Bench


def find_topics() -> dict[str, ModuleType]:
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    return {name: importlib.import_module(f"bench.{name}") for name in names if name[0] != "_"}


def parse_arguments(topics: dict[str, ModuleType]) -> argparse.Namespace:
    listing = [
        f"  {name:<14}{str(topic.__doc__).splitlines()[0]}" for name, topic in topics.items()
    ]
    parser = argparse.ArgumentParser(
        prog="tests/run bench",
        description="Exits with 1 if a topic fails or misses a target.",
        epilog="\n".join(["topics:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="TOPIC", help="default: all")
    add("--size", type=float, default=1, help="scales counts, durations and trials: try 0.02")
    add("--trials", type=int, help="default: 21, scaled by --size")
    add("--zk-servers", type=int, action="append", metavar="N", help="default: 1, then 3")
    add("--json", type=Path, metavar="FILE", help="also write every sample there")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(topics):
        parser.error(f"no topic is called {', '.join(unknown)}; there are {', '.join(topics)}")
    return arguments


def main() -> int:
    topics = find_topics()
    arguments = parse_arguments(topics)
    bench = Bench(arguments.size, arguments.trials, arguments.zk_servers or [1, 3])
    broken = []
    for name in arguments.names or topics:
        print(name, file=sys.stderr, flush=True)
        try:
            with contextlib.closing(bench):
                topics[name].run(bench)
        except Exception:
            traceback.print_exc()
            broken.append(name)
    print(f"\n{bench.table()}")
    if arguments.size != 1:
        print(f"\nRun at {arguments.size:g} of full size, while targets are for full size.")
    if broken:
        print(f"\nFAILED: {', '.join(broken)}")
    if arguments.json:
        arguments.json.write_text(json.dumps([dataclasses.asdict(f) for f in bench.figures]))
    return int(bool(broken) or any(figure.verdict == "MISSED" for figure in bench.figures))


sys.exit(main())
