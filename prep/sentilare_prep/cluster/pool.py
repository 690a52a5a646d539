"""Deals shards to actors: pools that follow the cluster, bounded work in flight, and retries."""

import logging
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from sentilare.errors import SentilareError

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 4
_RESIZE_SECONDS = 1.0
# After this long, an actor that has not started is taken to be waiting for another job's resources.
_PATIENCE_SECONDS = 120.0


class CallFailed(Exception):
    def __init__(self, cause: str, *, lost: bool) -> None:
        super().__init__(cause)
        self.lost = lost
        """Whether the actor is gone."""


class Cluster(Protocol):
    def resources(self) -> tuple[int, int]:
        """The cores and GPUs of the nodes that are alive."""

    def start(self, gpu: bool) -> tuple[Any, Any]:
        """An actor, and a call that ends when it is ready."""

    def stop(self, actor: Any) -> None: ...

    def call(self, actor: Any, stage: str, name: str, payload: Any) -> Any: ...

    def wait(self, calls: Sequence[Any], seconds: float) -> list[Any]:
        """The calls that have ended, as soon as one has."""

    def result(self, call: Any) -> Any:
        """Raises CallFailed, or the SentilareError that the worker raised."""


@dataclass(eq=False)
class _Task:
    name: str
    payload: Any
    drafted: bool = False
    attempts: int = 0


@dataclass(eq=False)
class _Actor:
    handle: Any
    gpu: bool
    call: Any
    """None while it is idle."""
    task: _Task | None = None
    stage: str = "start"
    born: float = field(default_factory=time.monotonic)

    @property
    def starting(self) -> bool:
        return self.call is not None and self.stage == "start"


class Pool:
    def __init__(self, cluster: Cluster, *, workers: int | None, use_gpus: bool) -> None:
        self._cluster, self._workers, self._use_gpus = cluster, workers, use_gpus
        self._actors: list[_Actor] = []
        self._fresh: deque[_Task] = deque()
        self._drafted: deque[_Task] = deque()
        self._sizes = (0, 0)
        self._resized = -_RESIZE_SECONDS
        self._failed_starts = self._most_actors = 0
        self._last_progress = time.monotonic()

    def run(self, shards: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, bytes]]:
        """Each shard's name and file, once, in the order in which they finish."""
        finished: list[tuple[str, bytes]] = []
        try:
            while True:
                self._resize()
                self._deal(shards)
                yield from finished  # After dealing, so that actors work while the driver writes.
                self._read_ahead(shards)
                if not (self._fresh or self._drafted or any(a.task for a in self._actors)):
                    return
                finished = self._collect()
        finally:
            for actor in self._actors:
                self._cluster.stop(actor.handle)

    def _resize(self) -> None:
        if time.monotonic() - self._resized < _RESIZE_SECONDS:
            return
        self._resized = time.monotonic()
        cores, gpus = self._cluster.resources()
        gpus = gpus if self._use_gpus else 0
        sizes = (self._workers or max(1, cores - gpus), gpus)
        if sizes != self._sizes:
            logger.info("Running %d CPU and %d GPU actors.", *sizes)
        self._sizes, self._most_actors = sizes, max(self._most_actors, sum(sizes))
        for gpu, size in zip((False, True), sizes, strict=True):
            members = [actor for actor in self._actors if actor.gpu == gpu]
            for _ in range(size - len(members)):
                handle, ready = self._cluster.start(gpu)
                self._actors.append(_Actor(handle, gpu, ready))
            starting = [actor for actor in members if actor.starting]
            for actor in starting[: max(0, len(members) - size)]:
                self._retire(actor)

    def _read_ahead(self, shards: Iterator[tuple[str, Any]]) -> None:
        if not self._fresh and (shard := next(shards, None)):
            self._fresh.append(_Task(*shard))

    def _deal(self, shards: Iterator[tuple[str, Any]]) -> None:
        """One call for each actor, and a short queue before the GPUs: nothing else is in flight."""
        gpus = sum(
            actor.gpu and (not actor.starting or time.monotonic() - actor.born < _PATIENCE_SECONDS)
            for actor in self._actors
        )
        for actor in sorted(self._actors, key=lambda actor: not actor.gpu):
            if actor.call is not None:
                continue
            if self._drafted and (actor.gpu or not gpus):
                self._assign(actor, "finish", self._drafted.popleft())
            elif not actor.gpu and len(self._drafted) <= 2 * gpus:
                self._read_ahead(shards)
                if self._fresh:
                    self._assign(actor, "draft" if gpus else "whole", self._fresh.popleft())

    def _assign(self, actor: _Actor, stage: str, task: _Task) -> None:
        actor.call = self._cluster.call(actor.handle, stage, task.name, task.payload)
        actor.stage, actor.task = stage, task

    def _collect(self) -> list[tuple[str, bytes]]:
        busy = {actor.call: actor for actor in self._actors if actor.call is not None}
        if not busy and not self._actors:
            time.sleep(_RESIZE_SECONDS / 4)
        finished = []
        for call in self._cluster.wait(list(busy), _RESIZE_SECONDS):
            actor, task = busy[call], busy[call].task
            actor.call = actor.task = None
            self._last_progress = time.monotonic()
            try:
                result = self._cluster.result(call)
            except CallFailed as failure:
                self._recover(actor, task, failure)
                continue
            if task and actor.stage == "draft":
                self._drafted.append(_Task(task.name, result, drafted=True))
            elif task:
                self._failed_starts = 0
                finished.append((task.name, result))
        self._warn_if_starved()
        return finished

    def _recover(self, actor: _Actor, task: _Task | None, failure: CallFailed) -> None:
        if failure.lost or not task:
            self._retire(actor)
        if actor.stage == "start":
            self._failed_starts += 1
            if not failure.lost or self._failed_starts >= MAX_ATTEMPTS * self._most_actors:
                raise SentilareError(f"A worker cannot start: {failure}") from failure
        if not task:
            return
        task.attempts += 1
        if task.attempts == MAX_ATTEMPTS:
            raise SentilareError(
                f"The shard {task.name} failed {MAX_ATTEMPTS} times: {failure}\n"
                "Finished shards are kept for the next run."
            ) from failure
        logger.warning("Trying the shard %s again: %s", task.name, failure)
        (self._drafted if task.drafted else self._fresh).append(task)
        if failure.lost:
            # Idle actors may have died with the same node, and would use up the shard's attempts.
            for idle in (other for other in self._actors if other.call is None):
                idle.call, idle.stage = self._cluster.call(idle.handle, "ping", "", None), "ping"

    def _retire(self, actor: _Actor) -> None:
        self._cluster.stop(actor.handle)
        self._actors.remove(actor)

    def _warn_if_starved(self) -> None:
        waited = time.monotonic() - self._last_progress
        if waited > _PATIENCE_SECONDS and all(actor.starting for actor in self._actors):
            logger.warning("No actor has started yet. See `ray status` for free cores.")
            self._last_progress = time.monotonic()
