"""The live page, in Chromium."""

import pytest

from harness import QUICK_FAILOVER, wait_until
from harness.browser import chromium, text_of
from harness.web import WebCluster

MARKUP = "<img src=x onerror=alert(1)><b>&amp;</b>"
TAB, ENTER, RIGHT, BACKSPACE = "\ue004", "\ue007", "\ue014", "\ue003"  # WebDriver's keys


@pytest.fixture
def cluster(cleanup, zookeeper):
    return cleanup.enter_context(WebCluster(zookeeper, settings=QUICK_FAILOVER))


@pytest.fixture
def browser(cleanup, cluster):
    return cleanup.enter_context(chromium(cluster))


def expect(browser, selector, words):
    wait_until(lambda: words in "".join(text_of(browser, selector)), f"{selector} to say {words}")


def test_an_open_page_follows_failovers_and_keeps_markup_as_text(cluster, browser):
    old, (new,) = cluster.active(), cluster.standbys()
    cluster.submit("sleep", 999, name=MARKUP)
    browser.get(cluster.url(old))
    expect(browser, "#headline", f"{old} is active")
    expect(browser, "#rms .card.standby", new)
    expect(browser, "#nodes", "1 / 4")
    expect(browser, "#jobs", "running")
    assert text_of(browser, "#jobs .name bdi") == [MARKUP]
    assert text_of(browser, "#jobs img, #jobs b") == []
    assert browser.get_log("browser") == []

    cluster.kill(old)
    expect(browser, "#headline", f"{new} is active {old} crashed")
    expect(browser, "#rms .card.unreachable", old)
    expect(browser, "#failovers li:first-child", f"{old} → {new}")
    cluster.submit("true", name="afterwards")
    expect(browser, "#jobs", "afterwards")

    cluster.start(old)
    expect(browser, "#rms .card.standby", old)
    cluster.wait_ready()
    cluster.freeze(new)
    expect(browser, "#headline", f"{old} is active {new} went silent")

    cluster.kill(old, new)
    expect(browser, "#headline", "No RM answers")
    assert [line for line in browser.get_log("browser") if line["source"] != "network"] == []


def test_jobs_are_searched_and_paged_by_keyboard(cluster, browser):
    def press(*keys):
        browser.switch_to.active_element.send_keys(*keys)

    def expect_jobs(ids):
        wanted = [str(job) for job in ids]
        wait_until(lambda: text_of(browser, "#jobs td:first-child") == wanted, f"jobs {wanted}")

    cluster.submit_many({"command": ["true"], "name": f"n{n}", "vcores": 9} for n in range(1, 26))
    cluster.run("kill", 3)
    browser.get(cluster.url(cluster.standbys()[0]))
    expect_jobs(range(25, 5, -1))
    press("/", "N", "2")
    expect_jobs([25, 24, 23, 22, 21, 20, 2])
    press(BACKSPACE, BACKSPACE)
    expect_jobs(range(25, 5, -1))
    press(TAB, TAB, TAB, ENTER)
    expect_jobs(range(5, 0, -1))

    browser.refresh()
    expect_jobs(range(25, 5, -1))
    press(*[TAB] * 4, *[RIGHT] * 5)
    expect_jobs([3])
