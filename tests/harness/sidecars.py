"""Copies of a service, each with its minirm-zkfc beside it."""

from collections.abc import Sequence
from typing import Any

from .cluster import Cluster, Settings
from .relay import Relays
from .sandbox import BIN
from .waiting import wait_until
from .zookeeper import ZooKeeper

# For tests in which a session must expire. It is as short as an overloaded machine allows.
SHORT_SESSION: Settings = {"zookeeper.session-timeout": "6s"}


class Sidecars(Cluster):
    """The service is "svc". The daemons "db1", ... are the sidecars, and are not started yet.

    `commands` are the keys of [zkfc.svc]. `network.drop("db1")` cuts a sidecar off from ZooKeeper.
    """

    def __init__(
        self,
        zookeeper: ZooKeeper,
        commands: Settings,
        *,
        copies: int = 2,
        settings: Settings | None = None,
    ) -> None:
        section = {f"zkfc.svc.{key}": value for key, value in commands.items()}
        super().__init__(
            zookeeper,
            rms=0,
            nodes=0,
            settings={**section, **(settings or {})},
            network=Relays(),
            start=False,
            format=False,
        )
        self.copies = [f"db{number}" for number in range(1, copies + 1)]
        for copy in self.copies:
            config = self.configure(copy)
            self.daemon(
                copy, BIN / "minirm-zkfc", "--config", config, "--service", "svc", "--id", copy
            )

    def _wind_down(self) -> None:
        self.network.heal()
        for copy in self.copies:
            if self[copy].running:
                self[copy].stop()

    def ha(self, *args: object, **options: Any) -> Any:
        """Runs `minirm ha ARGS --service svc`."""
        __tracebackhide__ = True
        return self.run("ha", *args, "--service", "svc", **options)

    def ha_status(self) -> Any:
        return self.json("ha", "status", "--service", "svc", status=None)

    def history(self) -> list[tuple[str | None, str, str]]:
        failovers = self.json("ha", "history", "--service", "svc")
        return [(each["from"], each["to"], each["cause"]) for each in failovers]

    def member(self, copy: str) -> Any:
        """Its part of `ha status`; empty if it is not listed."""
        return next((each for each in self.ha_status()["rms"] if each["id"] == copy), {})

    def wait_problem(self, copy: str, words: str) -> None:
        wait_until(lambda: words in (self.member(copy).get("problem") or ""), f"{copy}: {words}")

    def wait_settled(self, active: str, standbys: Sequence[str] = ()) -> None:
        """Waits until `active` serves, and `standbys` could take over from it."""

        def settled() -> bool:
            self.assert_sound()
            status = self.ha_status()
            current = [each for each in status["rms"] if each["epoch"] == status["epoch"]]
            fit = {each["id"] for each in current if each["fit"]}
            return bool(status["active"] == active and fit.issuperset(standbys))

        wait_until(settled, f"{active} to serve, with {standbys} fit")
