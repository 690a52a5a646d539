"""Runs a job's shards inside an actor, which reads and writes none of the driver's files."""

import logging
import os
import sys
from collections.abc import Callable, Mapping
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sentilare.arrays import Array
from sentilare.cache import Entry
from sentilare.devices import use_gpu
from sentilare.files import digest, json_digest
from sentilare.inference.spec import CHECKPOINTS, LOGS, WORK
from sentilare_prep.cluster.pool import Started
from sentilare_prep.shards.job import Job, serialize_shard

# For an actor with one core, and no claim on its node's GPUs.
_ONE_CORE = {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false", "CUDA_VISIBLE_DEVICES": ""}


class Bundle(NamedTuple):
    """A folder on its way to machines that share no disk with the driver."""

    digest: str
    files: dict[str, Array]
    """Each file's content as an array, which a node's actors share. Bytes would be copied."""

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.data)


def bundle(folder: Path) -> Bundle:
    """Read a folder for sending, without a model's training run, which is far larger than it."""
    paths = {path.relative_to(folder): path for path in sorted(folder.rglob("*")) if path.is_file()}
    files = {
        name.as_posix(): np.fromfile(path, np.uint8)
        for name, path in paths.items()
        if name.parts[0] not in (CHECKPOINTS, LOGS, WORK)
    }
    return Bundle(json_digest({name: digest(array.data) for name, array in files.items()}), files)


def _unpack(source: Path | Bundle) -> Path:
    if isinstance(source, Path):
        return source
    return Entry("bundles", source.digest, source.write).keep()


class WorkerStages:
    """Offers a job's stages to the pool. A small run calls them in the driver, without Ray."""

    def __init__(self, job: Job, folders: Mapping[str, Path]) -> None:
        self._header = job.header
        self._worker = job.make_worker(folders)

    def ping(self, name: str, nothing: None) -> None:
        """Do nothing, so that the reply shows that the actor is alive."""

    def draft(self, name: str, rows: Any) -> Any:
        return self._worker.draft(rows)

    def finish(self, name: str, draft: Any) -> bytes:
        return serialize_shard(self._worker.finish(draft), name, self._header)

    def whole(self, name: str, rows: Any) -> bytes:
        return self.finish(name, self.draft(name, rows))


class Reply(NamedTuple):
    value: Any
    warnings: list[str]
    """The warnings that the actor logged, since nobody sees its own output."""


class NodeWorker:
    """The Ray actor, which runs stages and sends its logged warnings back with their results."""

    def __init__(self, node: Callable[[], tuple[str, str]]) -> None:
        """Call `node` for the id and the address of the node that this actor is on."""
        self._node, self._address = node()
        self._log = BufferingHandler(sys.maxsize)
        self._log.setLevel(logging.WARNING)
        for package in ("sentilare", "sentilare_prep"):
            logging.getLogger(package).addHandler(self._log)

    def start(self, job: Job, folders: Mapping[str, Path | Bundle], gpu: bool) -> Reply:
        if not gpu:
            os.environ.update(_ONE_CORE)
        local = {name: _unpack(source) for name, source in folders.items()}
        self._stages = WorkerStages(job, local)
        if gpu and not use_gpu():
            os.environ.update(_ONE_CORE)
            gpu = False
        return self._reply(Started(self._node, gpu))

    def run(self, stage: str, name: str, payload: Any) -> Reply:
        return self._reply(getattr(self._stages, stage)(name, payload))

    def _reply(self, value: Any) -> Reply:
        warnings = [f"On {self._address}: {record.getMessage()}" for record in self._log.buffer]
        self._log.flush()
        return Reply(value, warnings)
