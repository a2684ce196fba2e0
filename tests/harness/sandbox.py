"""A scratch directory and the processes started in it, none of which outlives it."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar, Self

import psutil

from .waiting import DEADLINE, wait_until

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MINIRM_BUILD", ROOT / "build")).resolve()
BIN = BUILD / "bin"

Environment = Mapping[str, str]

_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|:\d+: runtime error: ")
_TAIL_LINES = 60

# The kernel kills a daemon when the thread that started it ends. This one ends with the run.
_spawner = ThreadPoolExecutor(max_workers=1)

# A script's background jobs ignore SIGINT, and so would all that they start. Tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def is_sanitized() -> bool:
    return "-fsanitize=" in (BUILD / "compile_commands.json").read_text()


class Daemon:
    """A process that runs until the test ends it. If it ends otherwise, the test fails."""

    def __init__(self, sandbox: "Sandbox", name: str, argv: Sequence[object]) -> None:
        self.name = name
        self.argv = list(argv)
        self.env: dict[str, str] = {}  # added to the sandbox's at the next start
        self.log_path = sandbox.dir / f"{name}.log"
        self.pids: list[int] = []  # of each start
        self.sandbox = sandbox
        self._process: subprocess.Popen[str] | None = None  # None once its end is accounted for

    @property
    def pid(self) -> int:
        assert self._process, f"{self.name} is not started"
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        assert not self._process, f"{self.name} is already started"
        argv = ["setpriv", "--pdeathsig", "KILL", *self.argv]
        with self.log_path.open("a") as log:
            self._process = _spawner.submit(
                self.sandbox.spawn, *argv, env=self.env, stdout=log, stderr=log
            ).result()
        self.pids.append(self.pid)

    def signal(self, number: int) -> None:
        self.assert_not_crashed()
        os.kill(self.pid, number)

    def wait(self) -> int:
        """Waits for an exit that the test expects, and returns its status."""
        assert self._process, f"{self.name} is not started"
        status = self._process.wait(DEADLINE)
        self._process = None
        return status

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.wait()

    def stop(self) -> None:
        """SIGTERM, and a clean exit."""
        self.thaw()  # any later, SIGCONT could hang the leak check, which stops the threads
        self.signal(signal.SIGTERM)
        status = self.wait()
        assert status == 0, f"{self.name} answered SIGTERM with status {status}"

    def freeze(self) -> None:
        self.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED)

    def thaw(self) -> None:
        self.signal(signal.SIGCONT)

    def log(self) -> str:
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def wait_for_log(self, pattern: str, count: int = 1) -> None:
        wait_until(
            lambda: len(re.findall(pattern, self.log())) >= count,
            f"{self.name} to log /{pattern}/ {count} times",
        )

    def assert_not_crashed(self) -> None:
        status = self._process.poll() if self._process else None
        assert status is None, f"{self.name} ended by itself, with status {status}"


class Sandbox:
    """Leaving it ends its processes, and raises if a daemon crashed or a sanitizer spoke.

    Programs run in `dir`, with the build first on their PATH. With $MINIRM_KEEP set, `dir` stays.
    """

    open: ClassVar[list["Sandbox"]] = []

    def __init__(self) -> None:
        self.dir = Path(tempfile.mkdtemp(prefix="minirm-test-")).resolve()
        self.dir.chmod(0o755)  # tasks may run as another user
        self.daemons: dict[str, Daemon] = {}
        self.env = {key: value for key, value in os.environ.items() if "MINIRM_" not in key}
        self.env |= {key: os.environ[key] for key in ["MINIRM_DEBUG"] if key in os.environ}
        self.env |= {"PATH": f"{BIN}:{os.environ['PATH']}", "XDG_STATE_HOME": f"{self.dir}/state"}
        self.env["TEST_SANDBOX"] = str(self.dir)
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
            self.env[name] = f"{os.environ.get(name, '')}:log_path={self.dir}/sanitizer"
        self.afterwards = contextlib.ExitStack()  # unwinds once the processes are gone
        self._children: list[subprocess.Popen[Any]] = []

    def __enter__(self) -> Self:
        Sandbox.open.append(self)
        try:
            self._set_up()
        except BaseException as error:
            error.add_note(self._printed_logs())
            self._clear()
            raise
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        try:
            self._wind_down()
            self.assert_sound()
        except (AssertionError, subprocess.TimeoutExpired) as fault:
            fault.add_note(self._printed_logs())
            raise
        else:
            if error:
                error.add_note(self._printed_logs())
        finally:
            self._clear()

    def __getitem__(self, name: str) -> Daemon:
        return self.daemons[name]

    def _set_up(self) -> None:
        """For subclasses: what entering does."""

    def _wind_down(self) -> None:
        """For subclasses: what to end gently before all the rest is killed."""

    def daemon(self, name: str, *argv: object) -> Daemon:
        """Declares a daemon, which logs to NAME.log. It is not started yet."""
        self.daemons[name] = Daemon(self, name, argv)
        return self.daemons[name]

    def spawn(
        self, *argv: object, env: Environment | None = None, **options: Any
    ) -> subprocess.Popen[Any]:
        """Starts a command, by default with its output on text pipes. Options go to Popen."""
        defaults: dict[str, Any] = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
            "cwd": self.dir,
            "start_new_session": True,
        }
        words: list[Any] = [word if isinstance(word, bytes) else str(word) for word in argv]
        child = subprocess.Popen(words, env=self.env | dict(env or {}), **defaults | options)
        self._children = [*(old for old in self._children if old.returncode is None), child]
        return child

    def execute(
        self,
        *argv: object,
        status: int | None = 0,
        input: str | bytes | None = None,
        timeout: float = DEADLINE,
        **options: Any,
    ) -> subprocess.CompletedProcess[Any]:
        """Runs a command to its end, and checks its exit status unless `status` is None."""
        __tracebackhide__ = True
        if input is not None:
            options["stdin"] = subprocess.PIPE
        child = self.spawn(*argv, **options)
        out, err = child.communicate(input, timeout)
        story = f"{' '.join(map(str, argv))[:500]} exited with {child.returncode}:\n{err}"
        if _SANITIZER_REPORT.search(str(err)) or status not in (None, child.returncode):
            raise AssertionError(story)
        return subprocess.CompletedProcess(child.args, child.returncode, out, err)

    def processes(self) -> list[psutil.Process]:
        """All that was started here and still runs, even if it has left its parent."""
        found = set()
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if self._bears_our_mark(process):
                    found |= {process, *process.children(recursive=True)}
        return list(found)

    def process_names(self) -> list[str]:
        names = []
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                names.append(process.name())
        return names

    def _bears_our_mark(self, process: psutil.Process) -> bool:
        # A shell that someone opened in `dir` has neither mark, and is left alone.
        environment = process.environ()
        if environment.get("TEST_SANDBOX") == str(self.dir):
            return True
        ours = "MINIRM_JOB_ID" in environment or process.name().startswith("minirm")
        return ours and str(self.dir) in " ".join([process.cwd(), *process.cmdline()])

    def assert_sound(self) -> None:
        """No daemon has crashed, and no sanitizer has spoken."""
        reports = [path.read_text(errors="replace") for path in self.dir.glob("sanitizer.*")]
        reports += [daemon.log() for daemon in self.daemons.values()]
        for report in reports:
            if match := _SANITIZER_REPORT.search(report):
                raise AssertionError(report[max(match.start() - 200, 0) :][:8000])
        for daemon in self.daemons.values():
            daemon.assert_not_crashed()

    def log_tails(self) -> list[tuple[str, str]]:
        return [
            (str(path), "\n".join(path.read_text(errors="replace").splitlines()[-_TAIL_LINES:]))
            for path in sorted([*self.dir.glob("*.log"), *self.dir.glob("sanitizer.*")])
            if path.exists()  # a link can come before its log
        ]

    def _printed_logs(self) -> str:
        return "\n".join(f"--- {title}\n{text}" for title, text in self.log_tails())

    def _kill_all(self) -> bool:
        """Returns whether there was nothing to kill."""
        processes = self.processes()
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.kill()
        return not processes

    def _clear(self) -> None:
        wait_until(self._kill_all, f"the processes of {self.dir} to die")
        for child in self._children:
            child.kill()
            child.wait()
        self.afterwards.close()
        Sandbox.open.remove(self)
        if "MINIRM_KEEP" not in os.environ:
            shutil.rmtree(self.dir, ignore_errors=True)
