"""Dependencies point one way: rm -> statestore -> ha. The last two know nothing of jobs."""

import re

import pytest

from harness import ROOT

MESSAGES = {f"proto/{path.stem}." for path in (ROOT / "proto").glob("*.proto")}
ABOVE_STATESTORE = ("rm/", *MESSAGES - {"proto/election.", "proto/journal."})
FORBIDDEN = {
    "statestore": ABOVE_STATESTORE,
    "ha": (*ABOVE_STATESTORE, "statestore/", "proto/journal."),
    "include": ("rm/", "statestore/", "ha/", "proto/", "zookeeper/", "protobuf-c/"),
}


def includes(directory):
    for path in (ROOT / directory).rglob("*.[ch]"):
        for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.M):
            yield str(path.relative_to(ROOT)), header


@pytest.mark.parametrize("layer", FORBIDDEN)
def test_a_layer_includes_nothing_from_above(layer):
    found = list(includes(layer))
    assert found
    forbidden = (*FORBIDDEN[layer], "../")
    assert [(path, header) for path, header in found if header.startswith(forbidden)] == []


def test_the_programs_use_the_library_only_through_its_public_header():
    found = list(includes("rm"))
    assert "zkha.h" in {header for _, header in found}
    assert [each for each in found if each[1].startswith(("ha/", "statestore/"))] == []


def test_a_directory_of_rm_uses_only_those_that_the_architecture_lists_before_it():
    layers = (ROOT / "docs/architecture.md").read_text().split("\n## ")[1]
    order = re.findall(r"`(rm/\w+/)`", layers)
    assert set(order) == {f"rm/{path.name}/" for path in (ROOT / "rm").iterdir() if path.is_dir()}
    backwards = [
        (path, header)
        for rank, directory in enumerate(order)
        for path, header in includes(directory)
        if header.startswith(tuple(order[rank + 1 :])) and not path.endswith("/main.c")
    ]
    assert backwards == []
