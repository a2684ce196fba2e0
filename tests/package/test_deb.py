"""The Debian packages, on a fresh Debian."""

import json
import re
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT, wait_until

pytestmark = [pytest.mark.root, pytest.mark.timeout(3600)]

GUIDE = (ROOT / "docs/operating.md").read_text()


@pytest.fixture(scope="module")
def packages():
    """build-deb fails on any warning of lintian's."""
    subprocess.run([ROOT / "deploy/build-deb", BUILD / "deb"], check=True)
    return BUILD / "deb"


@pytest.fixture
def install(root, packages):
    shutil.copytree(packages, root.path("/srv/deb"))
    apt = "DEBIAN_FRONTEND=noninteractive apt-get -qq"
    return lambda names: root.run(
        f"cd /srv/deb; {apt} update; {apt} install --no-install-recommends {names} >/dev/null",
        "root",
    )


def test_a_user_runs_the_main_job_and_builds_on_the_library(root, install, run_the_main_job):
    install("./minirm_*.deb zookeeper")
    run_the_main_job("/usr/bin")

    install("./libzkha0_*.deb ./libzkha-dev_*.deb gcc libc6-dev pkgconf")
    root.run("""
        echo 'int main(void) { void *volatile used = zkha_open; return !used; }' >use.c
        gcc -include zkha.h use.c $(pkg-config --cflags --libs zkha) -o use && ./use
    """)


def follow(root, heading):
    """Runs the commands under a heading of the guide, with this one host playing every part."""
    section = re.search(rf"^#+ {heading}\n(.*?)^##", GUIDE, re.MULTILINE | re.DOTALL)[1]
    script = "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    script = re.sub(r"minirmd@rm1 +#.* minirmd@rm2 on host2", "minirmd@rm1 minirmd@rm2", script)
    script = re.sub(r"server\.\d=.*\n", "", script)
    assert script
    editor = """editor() { sed -i '/^http =/d; s/host2:8130/host2:8131/' "$1"; }"""
    return root.run(f"{editor}\n{script}", "root")


def test_the_guides_commands_work_under_systemd(root, install):
    def minirm(words):
        return json.loads(root.run(f"minirm {words} --json || true", "root"))

    def wait_until_well():
        wait_until(lambda: all(check["ok"] for check in minirm("check")), "a clean check")
        root.run("minirm run --scratch true", "root")

    def daemons():
        return root.run(f"systemctl show --value -p MainPID {units}", "root").split()

    units = "minirmd@rm1.service minirmd@rm2.service minirm-node.service"
    install("systemd man-db procps zookeeperd ./minirm_*.deb")
    root.write("/etc/hosts", "127.0.0.1 localhost zk1 zk2 zk3 host1 host2 node3")
    with root.booted("node3"):
        verdict = root.run(f"systemd-analyze verify {units} minirm-zkfc@pg.service 2>&1", "root")
        assert verdict == ""
        follow(root, "Set up")
        wait_until_well()
        assert root.run("minirm run --scratch -- id -un", "root") == "minirm-job\n"
        token = root.run("minirm token create --user tester --role submit", "root").strip()
        job = int(root.run(f"MINIRM_TOKEN={token} minirm submit --scratch -- sleep 3600"))
        task = root.run("until pgrep -u minirm-job sleep; do sleep 0.1; done")

        before = daemons()
        root.run("dpkg --install /srv/deb/minirm_*.deb", "root")
        assert daemons() == before
        assert "Mode: " in follow(root, "Upgrade, or change a setting")
        assert not set(daemons()) & set(before)
        for heading in ("Move an RM", "Replace the key"):
            follow(root, heading)
            wait_until_well()

        before = daemons()
        root.run(f"kill -9 {' '.join(before)}", "root")
        wait_until(lambda: not set(daemons()) & {"0", *before}, "systemd to restart the daemons")
        wait_until_well()
        assert minirm(f"status {job}")["state"] == "RUNNING"

        follow(root, "Back up and restore")
        wait_until_well()
        assert root.run("pgrep -u minirm-job sleep") == task
        follow(root, "Add or remove a node")
        assert minirm("nodes") == []

        root.run("systemctl start minirm-node; dpkg --purge minirm", "root")
        root.run("if pgrep -x 'minirm(d|-node)'; then false; fi")
