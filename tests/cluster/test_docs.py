"""What the manual points to is there: pages, headings, source files and tests."""

import re

from harness import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def mentions(pattern):
    found = [(page, each) for page in PAGES for each in re.findall(pattern, prose(page))]
    assert found
    return found


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_leads_to_a_file_and_its_heading():
    links = mentions(r"\]\((?!https?:)([^)]+)\)")
    assert [(page.name, link) for page, link in links if not resolves(page, link)] == []


def test_every_source_file_that_is_named_exists():
    paths = mentions(r"`((?:deploy|ha|proto|rm|statestore|tests)/[\w./-]*)`")
    assert [(page.name, path) for page, path in paths if not (ROOT / path).exists()] == []


def test_every_test_that_backs_a_claim_of_security_exists():
    claims = re.findall(r"\| ((?:`\w+`(?:, )?)+) \|$", prose(ROOT / "docs/security.md"), re.M)
    cited = set(re.findall(r"\w+", " ".join(claims)))
    files = [*ROOT.glob("tests/*/test_*.py"), *ROOT.glob("tests/unit/*/test_*.c")]
    sources = "".join(path.read_text() for path in files)
    assert cited
    assert cited - set(re.findall(r"(?:def test_|START_TEST\()(\w+)", sources)) == set()
