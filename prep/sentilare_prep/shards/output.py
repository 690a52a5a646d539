"""A folder of shards that is being written: which can be reused, and the manifest at the end."""

import json
import logging
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import IO, Any

from xxhash import xxh3_128_hexdigest

from sentilare.errors import SentilareError
from sentilare.files import digest
from sentilare.storage import MANIFEST
from sentilare.stored.corpus import REJECTED, ShardEntry
from sentilare.stored.formats import Format
from sentilare.stored.output import Location, OwnedFolder
from sentilare_prep.shards.job import is_whole_shard, shard_stamp

logger = logging.getLogger(__name__)

INPUT_INDEX, _CHECKSUMS = "_inputs.index", "_checksums.json"
_SHARD = re.compile(r"[0-9a-f]{24}(-\d+)?\.parquet")
_PACK = "_knowledge-"


class OutputFolder:
    """Writes a job's shards, through the folder's owner."""

    def __init__(self, location: str, inputs: Iterable[Location] = ()) -> None:
        self._folder, self._inputs = OwnedFolder(location), inputs
        self.location, self.is_local = self._folder.location, self._folder.is_local
        self.filesystem, self.path = self._folder.filesystem, self._folder.path
        self.read = self._folder.read
        self._present: set[str] = set()
        self._listed: dict[str, str] = {}
        self._checksums: dict[str, str] = {}
        """For a shard's digest, a hash of the same bytes that is several times quicker to check."""

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out of the folder."""
        with self._folder.locked():
            yield

    def survey(self, header: dict[str, Any]) -> dict[str, Any] | None:
        """Learn what earlier runs left, and return the header that they wrote under, if any.

        Call this once the folder is locked, with the newest version that can be read.
        """
        self._folder.check((MANIFEST, REJECTED, INPUT_INDEX, _CHECKSUMS), self._inputs)
        self._present = set(self._folder.listed())
        if _CHECKSUMS in self._present:
            with suppress(ValueError, TypeError):  # Then the digests themselves are checked.
                self._checksums = dict(json.loads(self.read(_CHECKSUMS)))
        if MANIFEST in self._present:
            place = f"{self.location}/{MANIFEST}"
            try:
                old = Format(header["format"], header["version"], dict).read(
                    self.read(MANIFEST), place
                )
            except SentilareError as error:
                raise SentilareError(f"{error} Move it away, or choose another --out.") from error
            self._listed = {shard["name"]: shard["digest"] for shard in old["shards"]}
            return old
        shards = filter(_SHARD.fullmatch, sorted(self._present))
        return next(filter(None, (shard_stamp(self.read(name)) for name in shards)), None)

    def whole_shard_digest(self, name: str) -> str | None:
        """Return the digest of a shard that an earlier run finished, even an interrupted run."""
        if name not in self._present:
            return None
        content, listed = self.read(name), self._listed.get(name)
        if listed and self._checksums.get(listed) == xxh3_128_hexdigest(content):
            return listed
        found = self._digest(content)
        return found if (found == listed if listed else is_whole_shard(content, name)) else None

    def write_shard(self, name: str, content: bytes) -> str:
        """Write a shard, and return its digest."""
        self._folder.write(name, content, editable=False)
        return self._digest(content)

    def copy_if_present(self, name: str, target: IO[bytes]) -> None:
        if name in self._present:
            with self.filesystem.open_input_file(f"{self.path}/{name}") as file:
                shutil.copyfileobj(file, target, 8 << 20)

    def write(self, name: str, content: bytes | IO[bytes]) -> None:
        is_internal = name.startswith((INPUT_INDEX, _CHECKSUMS, _PACK))
        self._folder.write(name, content, editable=not is_internal, durable=name == MANIFEST)

    def withdraw_manifest(self) -> None:
        """Call this before a listed shard is changed, so that a stopped run's shards are reused."""
        if MANIFEST in self._present:
            self._folder.confirm_lock()
            self._folder.remove(MANIFEST)
            self._present.discard(MANIFEST)

    def publish(self, manifest: dict[str, Any], shards: list[ShardEntry], files: list[str]) -> None:
        """Write the manifest, and only then remove what it no longer lists."""
        manifest = {**manifest, "files": files, "shards": [asdict(shard) for shard in shards]}
        checksums = {shard.digest: self._checksums.get(shard.digest) for shard in shards}
        self.write(_CHECKSUMS, json.dumps(checksums).encode())
        self._folder.confirm_lock()
        self.write(MANIFEST, json.dumps(manifest, indent=1).encode())
        self._folder.confirm_lock()  # A successor may be reusing the shards that are stale here.
        for name in self._present - {shard.name for shard in shards} - set(files):
            if _SHARD.fullmatch(name) or name.startswith(_PACK):
                self._folder.remove(name)
        for name in sorted(set(self._folder.names()) - set(self._folder.listed())):
            if not name.startswith(("_", ".")):
                logger.warning(
                    "%s/%s is not ours, and was left. Readers of the whole folder will see it.",
                    self.location,
                    name,
                )

    def _digest(self, content: bytes) -> str:
        found = digest(content)
        self._checksums[found] = xxh3_128_hexdigest(content)
        return found
