"""Everything that touches Ray: the connection, the actors, and calls to them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import ray
from ray._private import ray_constants
from ray.exceptions import RayError, RayTaskError

from sentilare.errors import SentilareError
from sentilare_prep.cluster.node import Bundle, NodeWorker, bundle
from sentilare_prep.cluster.pool import CallFailed
from sentilare_prep.cluster.quiet_ray import SWITCHES, environment, private_home
from sentilare_prep.job import Job

logger = logging.getLogger(__name__)

# Only shards in flight pass through it. Ray's default would claim 30% of the machine's memory.
_OBJECT_STORE_BYTES = 1 << 30


class RayCluster:
    def __init__(self, job: Job, *, shared_disk: bool) -> None:
        self._job = job
        folders: dict[str, Path | Bundle] = {
            name: path if shared_disk else bundle(path) for name, path in job.folders.items()
        }
        self._folders = ray.put(folders)
        self._actor_class: Any = ray.remote(NodeWorker)

    def resources(self) -> tuple[int, int]:
        alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        return sum(int(r.get("CPU", 0)) for r in alive), sum(int(r.get("GPU", 0)) for r in alive)

    def start(self, gpu: bool) -> tuple[Any, Any]:
        # A GPU actor reserves no core, so that CPU actors can never crowd it off its node.
        actor = self._actor_class.options(num_cpus=int(not gpu), num_gpus=int(gpu)).remote()
        return actor, actor.start.remote(self._job, self._folders, gpu)

    def stop(self, actor: Any) -> None:
        ray.kill(actor)

    def call(self, actor: Any, stage: str, name: str, payload: Any) -> Any:
        return getattr(actor, stage).remote(name, payload)

    def wait(self, calls: Sequence[Any], seconds: float) -> list[Any]:
        if not calls or not ray.wait(list(calls), timeout=seconds)[0]:
            return []
        done: list[Any] = ray.wait(list(calls), num_returns=len(calls), timeout=0)[0]
        return done

    def result(self, call: Any) -> Any:
        try:
            return ray.get(call)
        except RayTaskError as error:
            if isinstance(error.cause, SentilareError):
                raise error.cause from None
            raise CallFailed(f"{type(error.cause).__name__}: {error.cause}", lost=False) from error
        except RayError as error:
            raise CallFailed(str(error).strip().splitlines()[-1], lost=True) from error


@contextmanager
def connect(job: Job, address: str | None, workers: int | None) -> Iterator[RayCluster]:
    """Use the caller's own connection, else join `address`, else start Ray on this machine."""
    with ExitStack() as stack:
        local = not ray.is_initialized() and address is None
        if not ray.is_initialized():
            stack.enter_context(_local(workers) if address is None else _joined(address))
        yield RayCluster(job, shared_disk=local)


@contextmanager
def _local(workers: int | None) -> Iterator[None]:
    # Ray read that switch for this process as it was imported.
    was_cluster, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    with private_home() as home:
        try:
            with environment({**SWITCHES, **home}):
                ray.init(
                    address="local",
                    num_cpus=workers,
                    include_dashboard=False,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                )
            yield
        finally:
            ray.shutdown()
            ray_constants.ENABLE_RAY_CLUSTER = was_cluster


@contextmanager
def _joined(address: str) -> Iterator[None]:
    try:
        context = ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise SentilareError(
            f"Cannot join a Ray cluster at {address!r}. Start one with `ray up` or `ray start "
            f"--head`, or use `sentilare prep` without --address. ({str(error).splitlines()[0]})"
        ) from error
    try:
        found = getattr(context, "address_info", {}).get("gcs_address", address)
        logger.info("Joined the Ray cluster at %s.", found)
        yield
    finally:
        ray.shutdown()
