"""Debian's Chromium, without a screen."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from .cluster import Cluster
from .packages import install_packages

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--window-size=1280,1000",
    # It reaches loopback, and nothing else.
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextlib.contextmanager
def chromium(cluster: Cluster) -> Iterator[Any]:
    """Yields Selenium's driver. The browser's processes and files are the cluster's."""
    install_packages("chromium", "chromium-driver", "python3-selenium")
    from selenium import webdriver
    from selenium.webdriver.chromium.remote_connection import ChromiumRemoteConnection

    address = cluster.network.reserve()
    driver = cluster.daemon("chromedriver", "chromedriver", f"--port={address.port}")
    driver.env = {"HOME": str(cluster.dir), "TMPDIR": str(cluster.dir)}
    driver.start()
    driver.wait_for_log("started successfully")

    options: Any = webdriver.ChromeOptions()
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    link = ChromiumRemoteConnection(f"http://{address}", "goog", "chrome", ignore_proxy=True)
    with webdriver.Remote(link, options=options) as browser:
        yield browser


def run_in_each_page(browser: Any, script: str) -> None:
    """From the next page on, before that page's own scripts."""
    command = {"cmd": "Page.addScriptToEvaluateOnNewDocument", "params": {"source": script}}
    browser.execute("executeCdpCommand", command)


def text_of(browser: Any, selector: str) -> list[str]:
    """The text of each match, read in one step, as the page may replace an element at any time."""
    script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
    return list(browser.execute_script(script, selector))
