"""Runs fuzzers side by side, each from its seeds alone, and reports how far each came."""

import argparse
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

from harness import BUILD

from .seeds import STARTS

PROGRAMS = BUILD / "tests/fuzz"
RESULTS = BUILD / "fuzz"
HANG_SECONDS = 30


def start(name: str, seconds: int, seed: int) -> subprocess.Popen[bytes]:
    directory = RESULTS / name
    shutil.rmtree(directory, ignore_errors=True)
    (directory / "corpus").mkdir(parents=True)
    for number, data in enumerate(STARTS[name].seeds):
        (directory / f"corpus/seed-{number}").write_bytes(data)
    words = [word.encode() for word in STARTS[name].words]
    escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in words)
    (directory / "words").write_text("# Spliced in\n" + "".join(f'"{w}"\n' for w in escaped))
    options = {
        "seed": seed,
        "max_total_time": seconds,
        "timeout": HANG_SECONDS,
        "max_len": STARTS[name].max_bytes,
        "len_control": 0,
        "dict": "words",
        "artifact_prefix": f"{RESULTS}/{name}-",
        "print_funcs": 0,
    }
    command = [str(PROGRAMS / name), *(f"-{key}={value}" for key, value in options.items())]
    with (directory / "log").open("w") as log:
        return subprocess.Popen([*command, "corpus"], cwd=directory, stdout=log, stderr=log)


def report(name: str, status: int, log: Path) -> bool:
    """Prints the fuzzer's row, or what it found. Returns whether it ran and found nothing."""
    text = log.read_text(errors="replace")
    if done := re.search(r"^#(\d+)\s+DONE +cov: (\d+) ft: \d+ corp: (\d+)", text, re.MULTILINE):
        print(f"{name:8}" + "".join(f"{int(figure):14,}" for figure in done.groups()))
    if status != 0:
        print(f"{name:8} FAILED\n{re.split(r'(?m)^#[0-9]+.*$', text)[-1]}")
    if found := re.search(r"Test unit written to (.*)", text):
        print(f"To see it again: {PROGRAMS / name} {found[1]}\n")
    return status == 0 and done is not None


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/run fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(STARTS)}")
    parser.add_argument("--seconds", type=int, default=60, metavar="N", help="default: 60")
    parser.add_argument("--seed", type=int, default=random.randrange(1, 2**31), metavar="N")
    args = parser.parse_args()
    if unknown := set(args.names) - set(STARTS):
        parser.error(f"there is no fuzzer {unknown.pop()}; choose from {', '.join(STARTS)}")
    if min(args.seconds, args.seed) < 1:
        parser.error("--seconds and --seed start at 1")

    print(f"seed {args.seed}, {args.seconds} s", flush=True)
    names = dict.fromkeys(args.names or STARTS)
    running = {name: start(name, args.seconds, args.seed) for name in names}
    statuses = {name: process.wait() for name, process in running.items()}
    print(f"{'':8}{'executions':>14}{'edges covered':>14}{'inputs kept':>14}")
    passed = [report(name, status, RESULTS / name / "log") for name, status in statuses.items()]
    return 0 if all(passed) else 1


sys.exit(main())
