"""libzkha as others get it: installed, found by pkg-config, and used by the examples."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, DEADLINE, Sandbox, is_sanitized, wait_until

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
LANGUAGES = {"c": ["cc", "-xc"], "c++": ["c++", "-xc++"]}


class Installation(Sandbox):
    def _set_up(self):
        self.execute("meson", "install", "--no-rebuild", "-C", BUILD, "--destdir", self.dir)
        self.library = next(self.dir.glob("**/libzkha.so"))
        self.header = next(self.dir.glob("**/include/zkha.h"))
        prefix = self.header.parents[1]
        self.examples = prefix / "share/doc/minirm/examples"
        self.env["PKG_CONFIG_PATH"] = str(self.library.parent / "pkgconfig")
        ask = ["pkg-config", f"--define-variable=prefix={prefix}", "--cflags", "--libs", "zkha"]
        self.flags = self.execute(*ask).stdout.split()

    def build(self, example, language="c"):
        program, source = self.dir / f"{example}-{language}", self.examples / f"{example}.c"
        where = f"-Wl,-rpath,{self.library.parent}"
        self.execute(*LANGUAGES[language], *STRICT, source, "-o", program, *self.flags, where)
        return program

    def symbols(self, which):
        listing = self.execute("nm", "--dynamic", "--just-symbols", which, self.library).stdout
        return {symbol.partition("@")[0] for symbol in listing.split()}


@pytest.fixture(scope="module")
def installed():
    with Installation() as installation:
        yield installation


@pytest.fixture(
    params=[
        pytest.param("installed", marks=pytest.mark.unsanitized),
        pytest.param("in-tree", marks=pytest.mark.threads),
    ]
)
def build(request):
    """Gives an example's program. Those of the build have its sanitizers."""
    if request.param == "installed":
        return request.getfixturevalue("installed").build
    return lambda example, _language="c": BUILD / "examples" / example


@pytest.fixture
def zookeeper(make_zookeeper):
    """Each example has one fixed cluster id, so no two runs of it can share a ZooKeeper."""
    return make_zookeeper()


@pytest.fixture
def box(sandbox):
    sandbox.env["ZKHA_SECRET"] = "swordfish"
    return sandbox


@pytest.mark.unsanitized
def test_it_exports_what_its_header_declares_under_a_soname(installed):
    declared = re.findall(r"^ZKHA_API [^(]*\b(\w+)\(", installed.header.read_text(), re.M)
    assert installed.symbols("--defined-only") == set(declared)
    assert re.search(
        r"SONAME +libzkha\.so\.0\n", installed.execute("objdump", "-p", installed.library).stdout
    )


@pytest.mark.unsanitized
@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c++", "c++11")])
def test_the_header_stands_alone(installed, language, standard):
    compiler = LANGUAGES[language]
    installed.execute(*compiler, f"-std={standard}", *STRICT, "-fsyntax-only", installed.header)


@pytest.mark.unsanitized
def test_it_calls_nothing_that_exits_prints_or_handles_signals(installed):
    forbidden = re.compile(
        r"""_*(quick_)?[eE]xit | v?(err|warn)x? | error | raise | kill | fork
          | _*v?[fd]?printf(_chk)? | f?put(s|c|char) | f?write | perror | _*v?syslog(_chk)?
          | std(out|err) | (__sysv_)?signal | sigaction | uv_signal_\w+ | uv_spawn
          | zoo_set_(debug_level|log_stream)""",
        re.X,
    )
    called = installed.symbols("--undefined-only")
    assert "zookeeper_init2" in called
    assert [symbol for symbol in called if forbidden.fullmatch(symbol)] == []


def test_the_counter_survives_kill_9_in_c_and_in_cxx(build, box, zookeeper):
    programs = [build("counter", language) for language in LANGUAGES]
    members = []

    def join():
        name = f"m{len(members)}"
        members.append(box.daemon(name, programs[len(members) % 2], zookeeper.servers, name))
        members[-1].start()

    def numbers(member):
        return [int(line) for line in member.log().splitlines() if line.isdigit()]

    join()
    for turn in range(3):
        wait_until(lambda: len(numbers(members[turn])) >= 2, f"m{turn} to count")
        join()
        members[turn].kill()
    wait_until(lambda: numbers(members[-1]), "the last to count")

    # An active may die between storing a number and printing it.
    counted = [number for member in members for number in numbers(member)]
    assert counted == sorted(set(counted))
    assert counted[0] == 1 and counted[-1] <= len(counted) + 3

    twin = box.execute(programs[0], zookeeper.servers, members[-1].name, status=1)
    assert "counter: " in twin.stderr


def signals_with_a_handler_or_ignored(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    masks = [int(mask, 16) for mask in re.findall(r"^Sig(?:Cgt|Ign):\s+(\w+)", status, re.M)]
    return {each for each in signal.valid_signals() if any(m >> (each - 1) & 1 for m in masks)}


def test_a_poll_loop_drives_it_and_through_trouble_it_stays_silent(build, box, zookeeper, relays):
    program = build("poll")

    def start(name):
        servers = relays.route(name, "zk1", zookeeper.addresses["zk1"])
        with (box.dir / f"{name}.log").open("w") as log:
            return box.spawn(program, servers, name, stdin=subprocess.PIPE, stdout=log, bufsize=1)

    def wait_for(name, words):
        wait_until(lambda: words in (box.dir / f"{name}.log").read_text(), f"{name}: {words}")

    first = start("a")
    wait_for("a", "active in epoch 1\n")
    second = start("b")
    first.stdin.write("\n")
    wait_for("a", "standing by\n")
    assert first.communicate(timeout=DEADLINE) == (None, "")
    wait_for("b", "active in epoch")

    relays.refuse("b")
    wait_for("b", "standing by\n")
    relays.heal()
    wait_until(lambda: (box.dir / "b.log").read_text().count("active in") == 2, "b to lead again")

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as untouched:
        inherited = signals_with_a_handler_or_ignored(untouched.pid)
    assert is_sanitized() or signals_with_a_handler_or_ignored(second.pid) == inherited
    assert second.communicate(timeout=DEADLINE) == (None, "")
    assert (first.returncode, second.returncode) == (0, 0)
    lines = (box.dir / "b.log").read_text().splitlines()
    assert all(line.startswith(("active in", "standing by", "waiting: ")) for line in lines)
