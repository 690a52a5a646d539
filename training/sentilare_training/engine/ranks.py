"""The processes of a run, and how they agree. All of this goes through host memory."""

import os
import socket
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import psutil
import torch
import torch.distributed as dist

from sentilare_training.engine.stopping import launchers

Value = TypeVar("Value")

# The first rank alone writes checkpoints and scores the test set, while the others wait.
_PATIENCE = timedelta(hours=12)


@dataclass(frozen=True)
class Ranks:
    index: int
    count: int
    device: torch.device
    _group: Any

    @property
    def is_first(self) -> bool:
        return self.index == 0

    def any(self, condition: bool) -> bool:
        return bool(self.sum(torch.tensor([float(condition)])))

    def sum(self, values: torch.Tensor) -> torch.Tensor:
        total = values.cpu().clone()
        dist.all_reduce(total, group=self._group)
        return total

    def gather(self, value: Value) -> list[Value]:
        values: list[Any] = [None] * self.count
        dist.all_gather_object(values, value, group=self._group)
        return values

    def from_first(self, value: Value) -> Value:
        values = [value]
        if self.count > 1:
            dist.broadcast_object_list(values, src=0, group=self._group)
        return values[0]


@cache
def join_ranks() -> Ranks:
    """Join the launcher's other processes, or be a run of one."""
    launchers()
    launched = "WORLD_SIZE" in os.environ and "MASTER_ADDR" in os.environ
    if not launched:
        os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1")
    # Gloo would announce the host name's address, which on Debian and Ubuntu is a loopback one.
    if interface := _interface_towards(os.environ["MASTER_ADDR"] if launched else "127.0.0.1"):
        os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    if "OMP_NUM_THREADS" not in os.environ:
        neighbours = int(os.environ.get("LOCAL_SIZE") or os.environ.get("LOCAL_WORLD_SIZE") or 1)
        torch.set_num_threads(max(1, torch.get_num_threads() // neighbours))

    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    if not dist.is_initialized():
        store = dist.HashStore()  # type: ignore[attr-defined]  # In memory: it opens no port.
        alone: dict[str, Any] = {"store": store, "rank": 0, "world_size": 1}
        backend = "nccl" if device.type == "cuda" else "gloo"
        dist.init_process_group(backend, **({} if launched else alone))
    group = dist.new_group(backend="gloo", timeout=_PATIENCE)
    return Ranks(dist.get_rank(), dist.get_world_size(), device, group)


def _interface_towards(host: str) -> str | None:
    with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((host, 1))  # This only looks up the route, and sends nothing.
        for name, addresses in psutil.net_if_addrs().items():
            if any(found.address == probe.getsockname()[0] for found in addresses):
                return str(name)
    return None
