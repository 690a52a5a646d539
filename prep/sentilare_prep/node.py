"""What runs inside an actor. It reads and writes no file of the driver's."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from sentilare.files import cache_folder, digest, json_digest, staged
from sentilare.models.spec import CHECKPOINTS, LOGS
from sentilare_prep.job import Job, shard_bytes


class Bundle(NamedTuple):
    """A folder on its way to machines that share no disk with the driver."""

    digest: str
    files: dict[str, bytes]


def bundle(folder: Path) -> Bundle:
    """Without a model's training run, which is several times its size."""
    paths = {path.relative_to(folder): path for path in sorted(folder.rglob("*")) if path.is_file()}
    files = {
        name.as_posix(): path.read_bytes()
        for name, path in paths.items()
        if name.parts[0] not in (CHECKPOINTS, LOGS)
    }
    return Bundle(json_digest({name: digest(content) for name, content in files.items()}), files)


def _unpack(source: Path | Bundle) -> Path:
    if isinstance(source, Path):
        return source
    folder = cache_folder("bundles") / source.digest
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with staged(folder) as temporary:
                for name, content in source.files.items():
                    (temporary / name).parent.mkdir(parents=True, exist_ok=True)
                    (temporary / name).write_bytes(content)
    return folder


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
        return shard_bytes(self._worker.finish(draft), name, self._header)

    def whole(self, name: str, rows: Any) -> bytes:
        return self.finish(name, self.draft(name, rows))
