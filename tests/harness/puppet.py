"""Drives tests/store/puppet.c, a bare user of libzkha."""

import json
import os
import signal
import subprocess
import uuid
from collections.abc import Mapping
from typing import Any

from .sandbox import BUILD, Sandbox
from .waiting import DEADLINE, wait_until

OPEN_ACL = "world:anyone:rwcda"

Changes = Mapping[str, str | None]


class Puppet:
    """One process. `puppet("format", replace=True)` gives an order and returns the reply."""

    def __init__(self, sandbox: Sandbox, name: str, *argv: object) -> None:
        self.name = name
        with (sandbox.dir / f"{name}.log").open("a") as log:
            program = BUILD / "tests/store/store-puppet"
            self.process = sandbox.spawn(program, *argv, stdin=subprocess.PIPE, stderr=log)

    def __call__(self, do: str, **fields: object) -> Any:
        self.tell(do, **fields)
        return self.reply()

    def tell(self, do: str, **fields: object) -> None:
        assert self.process.stdin
        order = {"do": do, "patience_ms": int(DEADLINE * 1000), **fields}
        print(json.dumps(order), file=self.process.stdin, flush=True)

    def reply(self) -> Any:
        assert self.process.stdout
        line = self.process.stdout.readline()
        assert line, f"{self.name} ended with status {self.process.wait()}"
        return json.loads(line)

    def join(self, manual: bool = True) -> "Puppet":
        self("join", name=self.name, manual=manual)
        return self

    def wait_for(self, **wanted: object) -> dict[str, Any]:
        """Waits until its state has these values, and returns the state."""

        def probe() -> dict[str, Any] | None:
            state = self("state")
            return state if wanted.items() <= state.items() else None

        return wait_until(probe, f"{self.name} to have {wanted}")

    def wait_for_problem(self, words: str) -> str:
        def probe() -> str | None:
            state = self("state")
            return state["problem"] if words in state["problem"] and not state["fit"] else None

        return wait_until(probe, f"{self.name} to say '{words}'")

    def lead(self) -> "Puppet":
        def leads() -> bool:
            self("take_over")
            return bool(self("state")["active"])

        wait_until(leads, f"{self.name} to lead")
        return self

    def store(self, *commits: Changes) -> None:
        """Makes the commits in one turn of the loop, and waits until all are stored."""
        before = self("state")["stored"]
        assert self("commit", commits=commits) == ["OK"] * len(commits)
        assert self.wait_for(pending=0)["stored"] == before + len(commits)

    def churn(self, commits: int, keys: int = 50, size: int = 100, at_once: int = 1) -> None:
        before = self("state")["stored"]
        self("churn", commits=commits, keys=keys, size=size, at_once=at_once)
        assert self.wait_for(pending=0)["stored"] == before + commits

    def view_at(self, other: "Puppet") -> dict[str, str]:
        """Its view, once it has read all that `other` has."""
        state = other("state")
        self.wait_for(fit=True, store_id=state["store_id"], next_batch=state["next_batch"])
        return dict(self("view"))

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)
        self.wait_frozen()

    def wait_frozen(self) -> None:
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def close(self) -> None:
        if self.process.returncode is None:
            self.thaw()
            self.process.communicate(timeout=DEADLINE)
            assert self.process.returncode == 0, f"{self.name} did not close cleanly"


class Store(Sandbox):
    """A cluster of puppets with an id of its own. Its store is not formatted yet."""

    def __init__(self, servers: str, acl: str = "", timeout_ms: int = 60_000) -> None:
        super().__init__()
        self.id = f"store-{uuid.uuid4().hex[:8]}"
        self.root = f"/rmstore/{self.id}/ZKRMStateRoot"
        self.batches = f"{self.root}/RMAppRoot"
        self._settings = {
            "servers": servers,
            "id": self.id,
            "secret": f"secret of {self.id}",
            "acl": acl,
            "timeout_ms": timeout_ms,
        }
        self._puppets: list[Puppet] = []

    def _set_up(self) -> None:
        self.admin = self.puppet("admin")

    def _wind_down(self) -> None:
        for puppet in self._puppets:
            puppet.close()

    def puppet(self, name: str, **settings: object) -> Puppet:
        self._puppets.append(Puppet(self, name, *(self._settings | settings).values()))
        return self._puppets[-1]

    def format(self, entries: Changes | None = None, replace: bool = False) -> None:
        outcome = self.admin("format", entries=entries or {}, replace=replace)
        assert outcome["status"] == "OK", outcome

    def read(self) -> dict[str, str]:
        outcome = self.admin("read")
        assert outcome["status"] == "OK", outcome["message"]
        return dict(outcome["entries"])

    def pair(self, **settings: object) -> tuple[Puppet, Puppet]:
        """Formats the store, and returns an active with `settings` and a standby."""
        self.format()
        active, standby = self.puppet("a", **settings).join(), self.puppet("b").join()
        active.lead()
        standby.wait_for(fit=True)
        return active, standby
