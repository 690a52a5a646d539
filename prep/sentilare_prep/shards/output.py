"""Writes a folder of shards: it finds those that can be reused, and ends with the manifest."""

import json
import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from xxhash import xxh3_128_hexdigest

from sentilare.errors import SentilareError
from sentilare.files import digest
from sentilare.storage import MANIFEST
from sentilare.stored.corpus import REJECTED, ShardEntry
from sentilare.stored.formats import Format
from sentilare.stored.output import Location, OwnedFolder
from sentilare_prep.shards.job import shard_stamp

logger = logging.getLogger(__name__)

INPUT_INDEX, _CHECKSUMS = "_inputs.index", "_checksums.json"
_SHARD = re.compile(r"[0-9a-f]{24}(-\d+)?\.parquet")
PACK_PREFIX = "_knowledge-"


class OutputFolder(OwnedFolder):
    """The output folder of a job over shards."""

    def __init__(self, location: str) -> None:
        super().__init__(location)
        self._present: set[str] = set()
        self._digests: dict[str, str] = {}
        self._checksums: dict[str, str] = {}
        """For a shard's digest, a hash of the same bytes that is several times quicker to check."""

    def survey(
        self, header: dict[str, Any], inputs: Iterable[Location] = ()
    ) -> dict[str, Any] | None:
        """Learn what earlier runs left, and return the header that they wrote under, if any.

        Call this once the folder is locked, with the newest version that can be read.
        """
        self.check((MANIFEST, REJECTED, INPUT_INDEX, _CHECKSUMS), inputs)
        self._present = set(self.listed())
        if _CHECKSUMS in self._present:
            with suppress(ValueError, TypeError):  # Then the digests themselves are checked.
                self._checksums = dict(json.loads(self.read(_CHECKSUMS)))
        if MANIFEST in self._present:
            stored = Format(header["format"], header["version"], dict)
            try:
                old = stored.read(self.read(MANIFEST), f"{self.location}/{MANIFEST}")
            except SentilareError as error:
                raise SentilareError(f"{error} Move it away, or choose another --out.") from error
            self._digests = {shard["name"]: shard["digest"] for shard in old["shards"]}
            return old
        shards = filter(_SHARD.fullmatch, sorted(self._present))
        return next(filter(None, (shard_stamp(self.read(name)) for name in shards)), None)

    def whole_shard_digest(self, name: str) -> str | None:
        """Return the digest of a shard that an earlier run finished, even an interrupted run."""
        if name not in self._present:
            return None
        content, listed = self.read(name), self._digests.get(name)
        if listed and self._checksums.get(listed) == xxh3_128_hexdigest(content):
            return listed
        found = self._note_digest(content)
        is_whole = found == listed if listed else shard_stamp(content).get("shard") == name
        return found if is_whole else None

    def write_shard(self, name: str, content: bytes) -> str:
        """Write a shard, and return its digest."""
        self.write(name, content, editable=False)
        return self._note_digest(content)

    def withdraw_manifest(self) -> None:
        """Remove the manifest before a listed shard changes, so that a stopped run can resume."""
        if MANIFEST in self._present:
            self.confirm_lock()
            self.remove(MANIFEST)
            self._present.discard(MANIFEST)

    def publish(self, manifest: dict[str, Any], shards: list[ShardEntry], files: list[str]) -> None:
        """Write the manifest, and only then remove what it no longer lists."""
        manifest = {**manifest, "files": files, "shards": [asdict(shard) for shard in shards]}
        checksums = {shard.digest: self._checksums.get(shard.digest) for shard in shards}
        self.write(_CHECKSUMS, json.dumps(checksums).encode(), editable=False)
        self.confirm_lock()
        self.write(MANIFEST, json.dumps(manifest, indent=1).encode(), durable=True)
        self.confirm_lock()  # A successor may be reusing the shards that are stale here.
        for name in self._present - {shard.name for shard in shards} - set(files):
            if _SHARD.fullmatch(name) or name.startswith(PACK_PREFIX):
                self.remove(name)
        for name in sorted(set(self.names()) - set(self.listed())):
            if not name.startswith(("_", ".")):
                logger.warning(
                    "%s/%s is not ours, and was left. Readers of the whole folder will see it.",
                    self.location,
                    name,
                )

    def _note_digest(self, content: bytes) -> str:
        found = digest(content)
        self._checksums[found] = xxh3_128_hexdigest(content)
        return found
