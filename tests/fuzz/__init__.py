"""libFuzzer on each parser of minirm's own: `tests/run fuzz`."""
