"""The output folder, on a disk or in S3: whole files, reuse, and careful clean-up."""

import json
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from typing import IO, Any

from pyarrow import fs
from xxhash import xxh3_128_hexdigest

from sentilare.errors import SentilareError
from sentilare.files import digest, parse_header, staged, temporary_name
from sentilare.storage import MANIFEST, locate
from sentilare.stored.corpus import REJECTED, ShardEntry
from sentilare.stored.lock import LOCK, Lease, kernel_lock
from sentilare_prep.shards.job import is_whole_shard, shard_stamp

logger = logging.getLogger(__name__)

_SHARD = r"[0-9a-f]{24}(-\d+)?\.parquet"
INPUT_INDEX, _CHECKSUMS = "_inputs.index", "_checksums.json"
_LEFTOVER = re.compile(
    rf"\.tmp-[0-9a-f]{{8}}-({_SHARD}|{MANIFEST}|{REJECTED}|{INPUT_INDEX}|{_CHECKSUMS})"
)


class OutputFolder:
    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/") or "/"
        self.filesystem, self.path = locate(location)
        self.is_local = isinstance(self.filesystem, fs.LocalFileSystem)
        self._present: set[str] = set()
        self._listed: dict[str, str] = {}
        self._checksums: dict[str, str] = {}
        """For a shard's digest, a hash of the same bytes that is several times quicker to check."""
        self._old_files: list[str] = []
        self._lease: Lease | None = None
        if self.is_local:
            with self._writing(""):
                Path(self.path).mkdir(parents=True, exist_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other runs out of the folder."""
        if self.is_local:
            with kernel_lock(self.path, self.location):
                yield
            return
        self._lease = Lease(self.filesystem, self.path, self.location)
        with self._lease.held():
            yield

    def survey(self, header: dict[str, Any]) -> dict[str, Any] | None:
        """Learn what earlier runs left, and return the header that they wrote under, if any.

        Call this once the folder is locked, with the newest version that can be read.
        """
        selector = fs.FileSelector(self.path, allow_not_found=True)
        self._present = {info.base_name for info in self.filesystem.get_file_info(selector)}
        for name in filter(_LEFTOVER.fullmatch, list(self._present)):
            self._delete(name)
        if _CHECKSUMS in self._present:
            with suppress(ValueError, TypeError):  # Then the digests themselves are checked.
                self._checksums = dict(json.loads(self.read(_CHECKSUMS)))
        if MANIFEST in self._present:
            place = f"{self.location}/{MANIFEST}"
            try:
                old = parse_header(self.read(MANIFEST), place, header["format"], header["version"])
            except SentilareError as error:
                raise SentilareError(f"{error} Move it away, or choose another --out.") from error
            self._listed = {shard["name"]: shard["digest"] for shard in old["shards"]}
            self._old_files = old["files"]
            return old
        shards = (name for name in sorted(self._present) if re.fullmatch(_SHARD, name))
        return next(filter(None, (shard_stamp(self.read(name)) for name in shards)), None)

    def whole_shard_digest(self, name: str) -> str | None:
        """The digest of a shard that an earlier run finished, even one that was interrupted."""
        if name not in self._present:
            return None
        content, listed = self.read(name), self._listed.get(name)
        if listed and self._checksums.get(listed) == xxh3_128_hexdigest(content):
            return listed
        found = self._digest(content)
        return found if (found == listed if listed else is_whole_shard(content, name)) else None

    def write_shard(self, name: str, content: bytes) -> str:
        """Returns its digest."""
        self.write(name, content)
        return self._digest(content)

    def copy_if_present(self, name: str, target: IO[bytes]) -> None:
        if name in self._present:
            with self.filesystem.open_input_file(f"{self.path}/{name}") as file:
                shutil.copyfileobj(file, target, 8 << 20)

    def read(self, name: str) -> bytes:
        with self.filesystem.open_input_file(f"{self.path}/{name}") as file:
            content: bytes = file.read()
        return content

    def write(self, name: str, content: bytes | IO[bytes], *, durable: bool = False) -> None:
        """Whole or absent, but for an interrupted S3 upload that is not `durable`."""
        if self._lease:
            self._lease.raise_if_lost()
        source = BytesIO(content) if isinstance(content, bytes) else content
        with self._writing(name):
            if not self.is_local:
                # An interrupted upload is still completed, with whatever it had.
                first = temporary_name(name) if durable else name
                with self.filesystem.open_output_stream(f"{self.path}/{first}", None) as stream:
                    shutil.copyfileobj(source, stream)
                if durable:
                    self.filesystem.move(f"{self.path}/{first}", f"{self.path}/{name}")
                return
            with staged(Path(self.path, name)) as temporary, temporary.open("wb") as file:
                shutil.copyfileobj(source, file)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())

    def withdraw_manifest(self) -> None:
        """Before a listed shard is changed. If the run then stops, the next reuses whole shards."""
        if MANIFEST in self._present:
            self._confirm_lease()
            self._delete(MANIFEST)

    def publish(self, manifest: dict[str, Any], shards: list[ShardEntry], files: list[str]) -> None:
        """Write the manifest, and only then remove what it no longer lists."""
        manifest = {**manifest, "files": files, "shards": [asdict(shard) for shard in shards]}
        checksums = {shard.digest: self._checksums.get(shard.digest) for shard in shards}
        self.write(_CHECKSUMS, json.dumps(checksums).encode())
        self._confirm_lease()
        self.write(MANIFEST, json.dumps(manifest, indent=1).encode(), durable=True)
        self._confirm_lease()  # A successor may be reusing the shards that are stale to this run.
        for name in sorted(self._present - {shard.name for shard in shards} - {LOCK}):
            if name in self._listed or self._is_unlisted_shard(name):
                self._delete(name)
            elif not name.startswith(("_", ".")):
                logger.warning(
                    "%s/%s is not ours, and was left. Readers of the whole folder will see it.",
                    self.location,
                    name,
                )
        for name in set(self._old_files) - set(files):
            if name.startswith("_") and ".." not in name.split("/"):
                self._delete(name)

    def _digest(self, content: bytes) -> str:
        found = digest(content)
        self._checksums[found] = xxh3_128_hexdigest(content)
        return found

    def _confirm_lease(self) -> None:
        if self._lease:
            with self._writing(LOCK):
                self._lease.renew()

    def _is_unlisted_shard(self, name: str) -> bool:
        return bool(re.fullmatch(_SHARD, name)) and is_whole_shard(self.read(name), name)

    def _delete(self, name: str) -> None:
        self._present.discard(name)
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(f"{self.path}/{name}")

    @contextmanager
    def _writing(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SentilareError(
                f"Cannot write {self.location}/{name}: {error.strerror or error}. "
                "Put that right and run the command again: finished shards are kept."
            ) from error
