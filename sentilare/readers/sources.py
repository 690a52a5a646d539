"""Unpacks a stored file into plain streams. Compression and archives are told by content."""

import bz2
import gzip
import hashlib
import io
import lzma
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self, cast

import pyarrow
from pyarrow.fs import LocalFileSystem
from xxhash import xxh3_128

from sentilare.errors import SentilareError
from sentilare.readers.files import InputFile, is_hidden
from sentilare.readers.messages import printable

HEAD_BYTES = 1 << 16
_REQUEST_BYTES = 8 << 20
_MAX_NESTING = 6
_COMPRESSION_SUFFIX = re.compile(r"\.(gz|gzip|zst|zstd|bz2|xz)$", re.IGNORECASE)
_DECOMPRESSORS: dict[bytes | tuple[bytes, ...], Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"): lambda stream: pyarrow.CompressedInputStream(
        stream, "zstd"
    ),
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
# Workbooks and other office documents are zip files too, told by their first member.
_DOCUMENT = re.compile(
    rb"PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/|mimetypeapplication/)", re.DOTALL
)
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DAMAGE = (EOFError, OSError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True, kw_only=True)
class Source:
    """The bytes of one plain file. They can be read only until the next source is asked for."""

    name: str
    """What messages call it."""
    head: bytes
    """The first bytes, to tell the format by. `stream` still starts with them."""
    stream: IO[bytes]
    named: bool
    """Whether the user named this very file, rather than a folder or archive that holds it."""
    sheet: str = ""
    """In a workbook, the sheet that the user named, or the one that `stream` holds."""

    @cached_property
    def path(self) -> PurePosixPath:
        """The name in lower case, less any compression suffix."""
        return PurePosixPath(_COMPRESSION_SUFFIX.sub("", self.name).lower())


class Unpacker:
    """Opens files, and counts the stored bytes that have been read from them."""

    def __init__(self) -> None:
        self.bytes_read = 0

    def sources(self, file: InputFile) -> Iterator[Source]:
        """Yield the file itself or, if it is an archive, each of its members."""
        name, found = printable(file.name), False
        with _reporting_damage(name), _open(file) as stored:
            stream = io.BufferedReader(_Stream(name, stored, count=self._count))
            for source in _unpack(name, stream, named=file.named, inside=file.inside):
                found = True
                yield source
        if file.inside and not found:
            raise SentilareError(f"{name}: holds no file or folder named {printable(file.inside)}")

    def _count(self, size: int) -> None:
        self.bytes_read += size


def content_hash(file: InputFile) -> str:
    """Hash the bytes of a file as they are stored."""
    with _reporting_damage(printable(file.name)), _open(file) as stored:
        return hashlib.file_digest(cast(io.BufferedReader, stored), xxh3_128).hexdigest()


def rejoined(name: str, head: bytes, rest: IO[bytes]) -> IO[bytes]:
    """Return a stream with the bytes that were read from it put back."""
    return io.BufferedReader(_Stream(name, rest, head=head))


@contextmanager
def seekable(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Give a stream that can seek, by copying a pipe's or an archive's bytes to disk."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def _open(file: InputFile) -> AbstractContextManager[IO[bytes]]:
    if file.filesystem is None:
        return nullcontext(sys.stdin.buffer)
    if isinstance(file.filesystem, LocalFileSystem):
        return Path(file.path).open("rb")  # Unlike Arrow, this also opens a named pipe.
    return io.BufferedReader(file.filesystem.open_input_file(file.path), _REQUEST_BYTES)


def _unpack(
    name: str, stream: IO[bytes], *, named: bool, inside: str = "", depth: int = 0
) -> Iterator[Source]:
    if depth > _MAX_NESTING:
        raise SentilareError(f"{name}: archives are nested too deeply; unpack it first")
    with _reporting_damage(name):
        head = stream.read(HEAD_BYTES)
    if depth == 0 and stream.seekable():
        stream.seek(-len(head), io.SEEK_CUR)
    else:
        stream = rejoined(name, head, stream)
    for magic, decompress in _DECOMPRESSORS.items():
        if head.startswith(magic):
            yield from _unpack(
                name, decompress(stream), named=named, inside=inside, depth=depth + 1
            )
            return
    is_workbook = name.lower().endswith(WORKBOOK_SUFFIXES)
    if head.startswith(_ZIP_MAGIC) and not (is_workbook or _DOCUMENT.match(head)):
        members = _zip_members(name, stream)
    elif head[257:263] in (b"ustar\x00", b"ustar "):
        members = _tar_members(stream)
    else:
        if is_workbook or not inside:
            yield Source(name=name, head=head, stream=stream, named=named, sheet=inside)
        return
    for member_name, member in members:
        parts = [part for part in member_name.split("/") if part not in ("", ".")]
        path = "/" + "/".join(parts)
        if not any(map(is_hidden, parts)) and (not inside or f"/{inside}/" in f"{path}/"):
            yield from _unpack(name + printable(path), member, named=False, depth=depth + 1)


def _zip_members(name: str, stream: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    with seekable(stream) as stored, zipfile.ZipFile(stored) as archive:
        for info in archive.infolist():
            if info.is_dir():
                continue
            try:
                member = archive.open(info)
            except RuntimeError as error:
                raise SentilareError(
                    f"{name}: has a password or an unusual compression; unpack it first"
                ) from error
            with member:
                yield info.filename, member


def _tar_members(stream: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(fileobj=stream, mode="r|", tarinfo=_StrictTarInfo) as archive:
        for info in archive:
            if info.isfile() and (member := archive.extractfile(info)):
                yield info.name, member
    while stream.read(HEAD_BYTES):  # A compressed stream's checksum comes last.
        pass


class _StrictTarInfo(tarfile.TarInfo):
    """Reports a missing or damaged header, which tarfile would take for the archive's end."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError(str(error)) from error


class _Stream(io.RawIOBase):
    """A stream with its head put back, whose failures are messages that name the file."""

    def __init__(
        self,
        name: str,
        rest: IO[bytes],
        *,
        head: bytes = b"",
        count: Callable[[int], None] | None = None,
    ) -> None:
        self._name, self._rest, self._head, self._count = name, rest, io.BytesIO(head), count

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        # Only the stored file, which is the one counted, can seek without being read again.
        return self._count is not None and self._rest.seekable()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if not self.seekable():
            raise io.UnsupportedOperation("seek")
        return self._rest.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        with _reporting_damage(self._name):
            data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        if self._count:
            self._count(len(data))
        return len(data)


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, OSError) and (error.errno or "AWS Error" in str(error)):
            cause = f"cannot be read ({printable(error.strerror or error)})"
        else:
            cause = f"is truncated or damaged ({printable(error)}); copy or download it again"
        raise SentilareError(f"{name}: {cause}") from error
