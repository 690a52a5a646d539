"""Prep's real pool on a simulated cluster with a virtual clock, at given stage rates.

    python benchmarks/pool_simulation.py

It shows how well the pool deals work. Nothing is annotated, and the network and the driver are
taken to cost nothing.
"""

import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass

from sentilare_prep.cluster.pool import CallFailed, Pool, Started

# Reviews a second. With these one core does 27 whole reviews a second, and 64 do 1,728.
DRAFT_RATE = 2500.0
CPU_FINISH_RATE = 1 / (1 / 27 - 1 / DRAFT_RATE)
HOST_BOUND_RATE = 814.0
"""An infinitely fast GPU, whose actor still tokenises and scores on its core."""


@dataclass(frozen=True, kw_only=True)
class Gpu:
    rate: float | None
    """Reviews finished a second, or None if torch cannot use the GPU."""
    start_seconds: float = 0.0
    fails: bool = False


@dataclass(frozen=True, kw_only=True)
class Node:
    cores: int
    gpus: tuple[Gpu, ...] = ()


@dataclass(frozen=True, eq=False)
class _Call:
    ends: float
    value: object


class SimulatedCluster:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self.now = 0.0
        self._cores = [(str(n), None) for n, node in enumerate(nodes) for _ in range(node.cores)]
        self._gpus = [(str(n), gpu) for n, node in enumerate(nodes) for gpu in node.gpus]
        self._resources = len(self._cores), len(self._gpus)

    def resources(self) -> tuple[int, int]:
        return self._resources

    def start(self, gpu: bool) -> tuple[Gpu | None, _Call]:
        if not (free := self._gpus if gpu else self._cores):
            return None, _Call(float("inf"), None)
        node, device = free.pop(0)
        started = Started(node, bool(device and device.rate))
        return device, _Call(self.now + (device.start_seconds if device else 0), started)

    def stop(self, actor: Gpu | None) -> None:
        """Do nothing, since actors stop only as the run ends."""

    def call(self, actor: Gpu | None, stage: str, name: str, payload: int) -> _Call:
        if actor and actor.fails:
            return _Call(self.now + 0.1, CallFailed("CUDA out of memory", lost=False))
        draft, finish = payload / DRAFT_RATE, payload / ((actor and actor.rate) or CPU_FINISH_RATE)
        seconds = {"draft": draft, "finish": finish, "whole": draft + finish}[stage]
        return _Call(self.now + seconds, payload)

    def wait(self, calls: Sequence[_Call], seconds: float) -> list[_Call]:
        self.now = min([self.now + seconds, *(call.ends for call in calls)])
        return [call for call in calls if call.ends <= self.now]

    def result(self, call: _Call) -> object:
        if isinstance(call.value, CallFailed):
            raise call.value
        return call.value


def throughput(nodes: Sequence[Node], shards: int, seed: int = 0) -> float:
    """Simulate a whole run, and return its reviews a second from the start to the last shard."""
    generator, cluster = random.Random(seed), SimulatedCluster(nodes)
    sizes = {str(number): generator.randint(256, 768) for number in range(shards)}
    pool = Pool(cluster, workers=None, use_gpus=True, clock=lambda: cluster.now)
    finished = [name for name, _ in pool.run(iter(sizes.items()))]
    if sorted(finished) != sorted(sizes):
        raise RuntimeError("The pool lost or repeated a shard.")
    return sum(sizes.values()) / cluster.now


def main() -> None:
    additions = {
        "no GPU": (),
        "a GPU bound by its host": (Gpu(rate=HOST_BOUND_RATE),),
        "an unusable GPU": (Gpu(rate=None),),
        "8 GPUs bound by their host": (Gpu(rate=HOST_BOUND_RATE),) * 8,
    }
    for cores, (name, gpus) in itertools.product((8, 64), additions.items()):
        # As many shards as the paper's 6,685,900 reviews make.
        rate = throughput([Node(cores=cores, gpus=gpus)], 13_000)
        print(f"{cores} cores, {name}: {rate:,.0f} reviews/s")


if __name__ == "__main__":
    main()
