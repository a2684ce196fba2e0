"""A clone of the last commit, on a fresh Debian, in the hands of a user who has sudo."""

import subprocess

import pytest

from harness import ROOT

pytestmark = [pytest.mark.root, pytest.mark.timeout(3600)]


def test_the_readmes_commands_and_meson_install(root, run_the_main_job, request):
    subprocess.run(["git", "clone", "-q", "--bare", ROOT, root.path("/srv/minirm.git")], check=True)
    root.run("""
        sudo chown -R "$USER" /srv/minirm.git
        sudo apt-get -qq update && sudo apt-get -qq install --no-install-recommends git >/dev/null
        git clone file:///srv/minirm.git
    """)

    assert "each ran exactly once" in root.run("cd minirm && deploy/demo")
    whole = request.config.getoption("whole")
    few = "tests/run unit units && tests/run cluster tests/cluster/test_store_admin.py -k silent"
    assert " passed, 0 failed" in root.run(f"cd minirm && {'tests/run' if whole else few}")

    root.run("""
        cd minirm
        sudo apt-get -qq install --no-install-recommends systemd >/dev/null
        sudo sh -ec 'meson install -C build; systemd-sysusers; id minirm-job; minirm --version'
        sudo chown -R "$USER" build
        meson configure build --prefix ~/opt
        meson install -C build
        sudo rm -r ~/minirm /usr/local/bin/minirm*
    """)
    run_the_main_job("~/opt/bin")
