"""Finds the workers that `ray up` was asked for, since it exits 0 whether or not they join."""

import json
import socket
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

LAUNCHER_CONFIG = "ray_bootstrap_config.yaml"
"""`ray up` leaves its config under this name in the head's home, as JSON."""


@dataclass(frozen=True)
class ExpectedWorkers:
    count: int
    addresses: dict[str, str]
    """For each of `worker_ips`, the address that it resolves to. A cloud's config names none."""

    @classmethod
    def read(cls) -> Self:
        """Read the config on the head node. A cluster that was started by hand expects nobody."""
        try:
            config = json.loads((Path.home() / LAUNCHER_CONFIG).read_text())
            count = sum(
                kind.get("min_workers", 0) for kind in config["available_node_types"].values()
            )
            names = config["provider"].get("worker_ips", [])
        except (OSError, ValueError, KeyError):
            return cls(0, {})
        return cls(count, {name: _resolve(name) for name in names})

    def missing(self, joined: Sequence[Collection[str]]) -> list[str]:
        """Name the absent workers, given the address and host name of each live one."""
        # The count decides, since a machine with two networks may join under its other address.
        if len(joined) >= self.count:
            return []
        if not self.addresses:
            return [f"worker {n + 1} of {self.count}" for n in range(len(joined), self.count)]
        present = {name for names in joined for name in names}
        return [name for name, address in self.addresses.items() if not {name, address} & present]


def _resolve(name: str) -> str:
    try:
        return socket.gethostbyname(name)
    except OSError:
        return name
