"""Where each fuzzer starts, the words that it may splice in, and how long an input may grow."""

import json
import re
from typing import NamedTuple

from harness import ROOT


class Start(NamedTuple):
    max_bytes: int
    seeds: tuple[bytes, ...] = ()
    words: tuple[str, ...] = ()


def _jobs() -> Start:
    jobs: list[dict[str, object]] = [
        {"command": ["sleep", 1], "name": "x", "tasks": 2.0, "vcores": "1", "memory": "1G"},
        {"command": ["a"], "queue": "q", "priority": -1, "after": [1, 2], "retries": 1},
        {"command": ["a"], "env": {"A": "1"}, "copy-env": True, "chdir": "d", "output": "%j.%t"},
        {"command": ["a"], "env": ["HOME", "A=1"], "scratch": "yes", "key": "k", "name": None},
        {"command": ["/bin/" + "é" * 128], "Stop_If_Cut_Off": False, "timeout": "1m30s"},
    ]
    lines = [json.dumps(job, ensure_ascii=False).encode() + b"\n" for job in jobs]
    fields = [f"{json.dumps({name: job[name]})[1:-1]}, " for job in jobs for name in job]
    return Start(1024, (*lines, b"\n".join(lines[:2])), (*fields, "MINIRM_TOKEN", "\\u0000"))


def _config() -> Start:
    least = "[cluster]\nid = c\nkey-file = k\n[zookeeper]\nservers = a, [::1%lo]:2\n"
    sample = (ROOT / "deploy/minirm.conf").read_text()
    lines = re.findall(r"^(?:; )?(\[[\w.]+\]\n|[a-z-]+ = .*\n)", sample, re.MULTILINE)
    sections = re.split(r"^(?=\[)", "".join(lines), flags=re.MULTILINE)
    return Start(1024, tuple((least + each).encode() for each in sections), tuple(lines))


def _yarn() -> Start:
    # As choices: submitApplication, an id that was issued, a variable and a command.
    submission = b"\x01\x01\x01\xc0\x00\x05\x04\x01A\x00\x02$B\x00\x00\x05true\x00\x00\x00\x00"
    queue = b"\x05\x01default\x00\x02\x01\x00"  # getQueueInfo, with its applications
    words = ("<LOG_DIR>", "<CPS>", "{{A}}", "${A}", "root.", "light", "vcores", "YARN")
    return Start(512, (submission, submission + queue), words)


def _backups() -> Start:
    # As choices: job 1, with one task of one vcore.
    return Start(512, (b"\x00\x00\x01\x00\x01\x01a\x00\x03\x01\x04\x01\x00\x00",))


STARTS = {
    "backups": _backups(),
    "batches": Start(512),
    "config": _config(),
    "frames": Start(512),
    "jobs": _jobs(),
    "units": Start(64, (b"1h 30m", b"1.5GiB", b"-7"), ("ms", "36500d", "1024P", "iB")),
    "yarn": _yarn(),
}
