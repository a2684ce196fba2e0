"""Tests against other projects' servers and clients: `tests/run interop`.

The default tests need none of these, so each topic installs its own:

    @pytest.fixture(scope="module", autouse=True)
    def redis():
        install_packages("redis-tools")

A package that would start a service is not installed: see unpack_packages.
"""
