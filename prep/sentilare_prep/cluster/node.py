"""What runs inside an actor. It reads and writes no file of the driver's."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sentilare.arrays import Array
from sentilare.files import cache_folder, digest, json_digest, made_once
from sentilare.models.spec import CHECKPOINTS, LOGS
from sentilare_prep.job import Job, serialize_shard


class Bundle(NamedTuple):
    """A folder on its way to machines that share no disk with the driver."""

    digest: str
    files: dict[str, Array]
    """Arrays, since a node's actors share those where each would get its own copy of bytes."""

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.data)


def bundle(folder: Path) -> Bundle:
    """Without a model's training run, which is several times its size."""
    paths = {path.relative_to(folder): path for path in sorted(folder.rglob("*")) if path.is_file()}
    files = {
        name.as_posix(): np.fromfile(path, np.uint8)
        for name, path in paths.items()
        if name.parts[0] not in (CHECKPOINTS, LOGS)
    }
    return Bundle(json_digest({name: digest(array.data) for name, array in files.items()}), files)


def _unpack(source: Path | Bundle) -> Path:
    if isinstance(source, Path):
        return source
    return made_once(cache_folder("bundles") / source.digest, source.write)


class NodeWorker:
    def start(self, job: Job, folders: Mapping[str, Path | Bundle], gpu: bool) -> None:
        if not gpu:
            # The actor has one core, and no claim on its node's GPUs.
            os.environ.update(
                OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false", CUDA_VISIBLE_DEVICES=""
            )
        self.load(job, {name: _unpack(source) for name, source in folders.items()})

    def load(self, job: Job, folders: Mapping[str, Path]) -> None:
        self._header = job.header
        self._worker = job.make_worker(folders)

    def ping(self, name: str, nothing: None) -> None:
        """Returns only if the actor is alive."""

    def draft(self, name: str, rows: Any) -> Any:
        return self._worker.draft(rows)

    def finish(self, name: str, draft: Any) -> bytes:
        return serialize_shard(self._worker.finish(draft), name, self._header)

    def whole(self, name: str, rows: Any) -> bytes:
        return self.finish(name, self.draft(name, rows))
