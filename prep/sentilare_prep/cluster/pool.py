"""Schedules shards on a pool of actors that follows the cluster's size, and retries failures.

A shard has a cheap first stage, `draft`, and a costly second one, `finish`. Any actor can do both,
so none waits for another, and one more actor only adds to the speed:

- A GPU actor finishes drafts, and does a whole shard when there is none.
- A CPU actor drafts while the GPUs' queue is short, and otherwise does a whole shard.
- Once no shard is left to begin, idle actors race the busy ones, so that the run does not end
  with a GPU waiting for a CPU, or the other way round.
"""

import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from sentilare.errors import SentilareError

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 4
_RESIZE_SECONDS = 1.0
# After this long, an actor that has not started is taken to be waiting for another job's resources.
_PATIENCE_SECONDS = 120.0
_DRAFTS_PER_GPU = 2
# The most drafts that the driver keeps for the time in which CPU actors are busy with whole shards.
_MAX_RESERVE = 32
_GPU_FAILURES_IN_A_ROW = 2


class CallFailed(Exception):
    def __init__(self, cause: str, *, lost: bool) -> None:
        super().__init__(cause)
        self.lost = lost
        """Whether the actor is gone."""


class Started(NamedTuple):
    """What an actor says once it is ready."""

    node: str
    on_gpu: bool
    """False for one that was given a GPU which it cannot use."""


class Cluster(Protocol):
    def resources(self) -> tuple[int, int]:
        """Count the cores and the GPUs of the nodes that are alive."""

    def start(self, gpu: bool) -> tuple[Any, Any]:
        """Start an actor, and return it with a call whose result is `Started`."""

    def stop(self, actor: Any) -> None: ...

    def call(self, actor: Any, stage: str, name: str, payload: Any) -> Any: ...

    def wait(self, calls: Sequence[Any], seconds: float) -> list[Any]:
        """Wait up to `seconds` for a call to end, and return all that have."""

    def result(self, call: Any) -> Any:
        """Return a call's result, or raise CallFailed or the worker's own SentilareError."""


@dataclass(eq=False)
class _Task:
    name: str
    payload: Any
    drafted_on: str | None = None
    """The node that turned the payload from rows into a draft."""
    attempts: int = 0
    failures: int = 0
    """All its failures, including those in a race, which cost no attempt."""
    done: bool = False


@dataclass(eq=False)
class _Actor:
    handle: Any
    holds_gpu: bool
    call: Any
    """Its call in flight, or None while it is idle."""
    stage: str = "start"
    task: _Task | None = None
    node: str = ""
    on_gpu: bool = False
    failures_in_a_row: int = 0
    gpu_shards_before: int = 0
    """The pool's count of shards from GPUs as this call began."""

    @property
    def starting(self) -> bool:
        return self.call is not None and self.stage == "start"


class Pool:
    def __init__(
        self,
        cluster: Cluster,
        *,
        workers: int | None,
        use_gpus: bool,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._cluster, self._clock = cluster, clock
        self._workers, self._use_gpus = workers, use_gpus
        self.nodes: set[str] = set()
        """The nodes whose work is in a finished shard."""
        self._actors: list[_Actor] = []
        self._fresh: deque[_Task] = deque()
        self._drafted: deque[_Task] = deque()
        self._failed: deque[_Task] = deque()
        self._unfinished = 0
        self._gpu_shards = 0
        self._gpu_lead: int | None = None
        """How many shards the GPUs finished in the time that a CPU actor took for its last."""
        self._sizes = (0, 0)
        self._resized = -math.inf
        self._failed_starts = self._most_actors = 0
        self._last_progress = clock()

    def run(self, shards: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, bytes]]:
        """Yield each shard's name and file content once, in the order in which they finish."""
        finished: list[tuple[str, bytes]] = []
        try:
            while True:
                self._resize()
                self._dispatch(shards)
                yield from finished  # After dispatching, so actors work while the driver writes.
                self._read_ahead(shards)
                if not self._unfinished:
                    return
                finished = self._collect()
        finally:
            for actor in self._actors:
                self._cluster.stop(actor.handle)

    def _resize(self) -> None:
        if self._clock() - self._resized < _RESIZE_SECONDS:
            return
        self._resized = self._clock()
        cores, gpus = self._cluster.resources()
        sizes = (self._workers or max(1, cores), gpus if self._use_gpus else 0)
        if sizes != self._sizes:
            logger.info("Running %d CPU and %d GPU actors.", *sizes)
        self._sizes, self._most_actors = sizes, max(self._most_actors, sum(sizes))
        for gpu, size in zip((False, True), sizes, strict=True):
            members = [actor for actor in self._actors if actor.holds_gpu == gpu]
            for _ in range(size - len(members)):
                handle, ready = self._cluster.start(gpu)
                self._actors.append(_Actor(handle, gpu, ready))
            starting = [actor for actor in members if actor.starting]
            for actor in starting[: max(0, len(members) - size)]:
                self._retire(actor)

    def _read_ahead(self, shards: Iterator[tuple[str, Any]]) -> None:
        if not self._fresh and (shard := next(shards, None)):
            self._fresh.append(_Task(*shard))
            self._unfinished += 1

    def _working_actors(self) -> tuple[list[_Actor], list[_Actor]]:
        """Return the GPU actors and the CPU actors that get work.

        A GPU's actor needs a core too, so a CPU actor of its node rests, but only once it is ready.
        """
        ready = [actor for actor in self._actors if not actor.starting]
        working = [actor for actor in ready if actor.holds_gpu and not self._is_broken(actor)]
        to_rest = Counter(actor.node for actor in working if not self._workers)
        for actor in (actor for actor in ready if not actor.holds_gpu):
            to_rest[actor.node] -= 1
            if to_rest[actor.node] < 0:
                working.append(actor)
        working = working or ready
        return [a for a in working if a.on_gpu], [a for a in working if not a.on_gpu]

    def _dispatch(self, shards: Iterator[tuple[str, Any]]) -> None:
        """Give each idle actor one call. Only a short queue for the GPUs waits besides those."""
        gpus, cpus = self._working_actors()
        for actor in (actor for actor in gpus + cpus if actor.call is None):
            self._read_ahead(shards)
            # What has failed goes to a CPU, in case a GPU was the cause.
            if self._failed and not (actor.on_gpu and cpus):
                self._complete(actor, self._failed.popleft())
            elif self._drafted and (actor.on_gpu or not gpus or not self._fresh):
                self._complete(actor, self._drafted.popleft())
            elif not self._fresh:
                self._race(actor)
            elif actor.on_gpu or not gpus:
                self._complete(actor, self._fresh.popleft())
            elif self._wants_drafts(len(gpus)):
                self._assign(actor, "draft", self._fresh.popleft())
            elif self._can_spare(actor, cpus):
                self._complete(actor, self._fresh.popleft())

    def _wants_drafts(self, gpus: int) -> bool:
        coming = sum(actor.task is not None and actor.stage == "draft" for actor in self._actors)
        wanted = _DRAFTS_PER_GPU * gpus + min(self._gpu_lead or 0, _MAX_RESERVE)
        return len(self._drafted) + coming < wanted

    def _can_spare(self, actor: _Actor, cpus: list[_Actor]) -> bool:
        """Say whether a CPU actor may do a whole shard without leaving the GPUs short of drafts."""
        # Until one has done a whole shard, nobody knows. An only CPU actor has to find out.
        reserve_lasts = len(cpus) == 1 if self._gpu_lead is None else self._gpu_lead <= _MAX_RESERVE
        return reserve_lasts or any(
            other is not actor and (other.task is None or other.stage == "draft") for other in cpus
        )

    def _race(self, actor: _Actor) -> None:
        """Duplicate a shard that another actor is completing, unless both actors are on CPUs."""
        busy = [(a.task, a) for a in self._actors if a.task and a.stage != "draft"]
        # A shard that fails everywhere must run out of attempts, and must break no GPU.
        most_failures = 0 if actor.failures_in_a_row else MAX_ATTEMPTS
        runners = Counter(t for t, _ in busy if not t.done and t.failures <= most_failures)
        on_cpus = {task for task, other in busy if not other.on_gpu}
        if tasks := [task for task in runners if actor.on_gpu or task not in on_cpus]:
            self._complete(actor, min(tasks, key=runners.__getitem__))

    def _complete(self, actor: _Actor, task: _Task) -> None:
        self._assign(actor, "whole" if task.drafted_on is None else "finish", task)

    def _assign(self, actor: _Actor, stage: str, task: _Task) -> None:
        actor.call = self._cluster.call(actor.handle, stage, task.name, task.payload)
        actor.stage, actor.task, actor.gpu_shards_before = stage, task, self._gpu_shards

    def _collect(self) -> list[tuple[str, bytes]]:
        busy = {actor.call: actor for actor in self._actors if actor.call is not None}
        finished = []
        for call in self._cluster.wait(list(busy), _RESIZE_SECONDS):
            actor, task = busy[call], busy[call].task
            actor.call = actor.task = None
            self._last_progress = self._clock()
            try:
                result = self._cluster.result(call)
            except CallFailed as failure:
                self._recover(actor, task, failure)
                continue
            if actor.stage == "start":
                actor.node, actor.on_gpu = result
            elif task and actor.stage == "draft":
                task.payload, task.drafted_on = result, actor.node
                self._drafted.append(task)
            elif task and not task.done:
                self._count_finished(actor, task)
                finished.append((task.name, result))
        self._warn_if_starved()
        return finished

    def _count_finished(self, actor: _Actor, task: _Task) -> None:
        task.done = True
        self._unfinished -= 1
        self._failed_starts = actor.failures_in_a_row = 0
        self.nodes |= {actor.node, task.drafted_on or actor.node}
        if actor.on_gpu:
            self._gpu_shards += 1
        else:
            self._gpu_lead = self._gpu_shards - actor.gpu_shards_before

    def _recover(self, actor: _Actor, task: _Task | None, failure: CallFailed) -> None:
        if failure.lost or not task:
            self._retire(actor)
        if actor.stage == "start":
            self._failed_starts += 1
            if not failure.lost or self._failed_starts >= MAX_ATTEMPTS * self._most_actors:
                raise SentilareError(f"A worker cannot start: {failure}") from failure
        if not task:
            return
        actor.failures_in_a_row += 1
        if self._is_broken(actor):
            logger.warning("A GPU keeps failing, so the other actors do its share: %s", failure)
        if failure.lost:
            # Idle actors may have died with the same node, and would use up the shard's attempts.
            for idle in (other for other in self._actors if other.call is None):
                idle.call, idle.stage = self._cluster.call(idle.handle, "ping", "", None), "ping"
        task.failures += 1
        if task.done or any(other.task is task for other in self._actors):
            return
        task.attempts += 1
        if task.attempts == MAX_ATTEMPTS:
            raise SentilareError(
                f"The shard {task.name} failed {MAX_ATTEMPTS} times: {failure}\n"
                "Finished shards are kept for the next run."
            ) from failure
        logger.warning("Trying the shard %s again: %s", task.name, failure)
        self._failed.append(task)

    @staticmethod
    def _is_broken(actor: _Actor) -> bool:
        """Say whether a GPU actor keeps failing, as when another program has filled its memory."""
        return actor.on_gpu and actor.failures_in_a_row >= _GPU_FAILURES_IN_A_ROW

    def _retire(self, actor: _Actor) -> None:
        self._cluster.stop(actor.handle)
        self._actors.remove(actor)

    def _warn_if_starved(self) -> None:
        waited = self._clock() - self._last_progress
        if waited > _PATIENCE_SECONDS and all(actor.starting for actor in self._actors):
            logger.warning("No actor has started yet. See `ray status` for free cores.")
            self._last_progress = self._clock()
