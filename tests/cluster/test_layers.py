"""Dependencies point one way: rm -> statestore -> ha. The last two know nothing of jobs."""

import re

import pytest

from harness import ROOT

ABOVE_STATESTORE = (
    "rm/",
    "proto/records",
    "proto/client",
    "proto/node",
    "proto/admin",
    "proto/ipc",
)
FORBIDDEN = {
    "statestore": ABOVE_STATESTORE,
    "ha": (*ABOVE_STATESTORE, "statestore/", "proto/journal"),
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
