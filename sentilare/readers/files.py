"""From the paths, folders, globs and URIs that a user gives to a list of files."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType, LocalFileSystem

from sentilare.errors import SentilareError
from sentilare.readers.messages import printable
from sentilare.storage import MANIFEST, locate

logger = logging.getLogger(__name__)

_WILDCARD = re.compile(r"[*?\[]")
_PATH_INTO_ARCHIVE = re.compile(
    r"(.+?\.(?:zip|tgz|tar(?:\.\w+)?|xls[xmb]?|ods))/(.+)", re.IGNORECASE
)


@dataclass(frozen=True, kw_only=True)
class InputFile:
    """A file as it is stored, before any unpacking."""

    name: str
    """As the user would write it. Messages make it `printable`."""
    filesystem: FileSystem | None = None
    """None for standard input."""
    path: str = ""
    size: int = 0
    """In bytes; 0 for a pipe."""
    named: bool = True
    """Whether the user named this very file, rather than a folder or glob that holds it."""
    inside: str = ""
    """The only file or folder to read, if this is an archive; or a workbook's sheet."""


def find_files(inputs: Sequence[str], exclude: str | None = None) -> list[InputFile]:
    """List the files of each input in turn, sorted within it, leaving out the folder `exclude`."""
    files = []
    for given in inputs:
        try:
            found = [InputFile(name="<stdin>")] if given == "-" else _expand(given)
        except OSError as error:
            raise _mistake(given, f"cannot be listed ({error})") from error
        if not found:
            raise _mistake(given, "holds no files")
        if exclude is not None:
            found = _outside(exclude, found)
        if not found:
            raise _mistake(given, "lies in the output folder; write the output elsewhere")
        files += found
    return files


def is_hidden(name: str) -> bool:
    """Whether a file or folder is some tool's own, such as .DS_Store, _SUCCESS or __MACOSX."""
    return name.startswith((".", "_"))


def _mistake(given: str, cause: str) -> SentilareError:
    return SentilareError(printable(f"{given}: {cause}"))


def _expand(given: str) -> list[InputFile]:
    filesystem, path = locate(given)
    info = filesystem.get_file_info(path)
    if info.type == FileType.Directory:
        return _discovered(given, filesystem, path, ["**"])
    if info.type != FileType.NotFound:
        return [InputFile(name=given, filesystem=filesystem, path=path, size=info.size or 0)]
    if into := _PATH_INTO_ARCHIVE.fullmatch(given.rstrip("/")):
        path = locate(into[1])[1]
        if (info := filesystem.get_file_info(path)).is_file:
            size, inside = info.size, into[2]
            return [
                InputFile(name=into[1], filesystem=filesystem, path=path, size=size, inside=inside)
            ]
    if wildcard := _WILDCARD.search(given):
        folder = given[: given.rfind("/", 0, wildcard.start()) + 1]
        pattern = [part for part in given[len(folder) :].split("/") if part]
        if files := _discovered(folder, filesystem, locate(folder or ".")[1], pattern):
            return files
        raise _mistake(given, "no file matches")
    raise _mistake(given, "no such file or folder")


def _discovered(
    given: str, filesystem: FileSystem, folder: str, pattern: list[str]
) -> list[InputFile]:
    prefix = given.rstrip("/") + "/" if given else ""
    sizes = {info.path: info.size for info in _matches(filesystem, folder, pattern)}
    return [
        InputFile(
            name=prefix + path.removeprefix(folder).lstrip("/"),
            filesystem=filesystem,
            path=path,
            size=sizes[path],
            named=False,
        )
        for path in sorted(sizes)
    ]


def _matches(filesystem: FileSystem, folder: str, pattern: list[str]) -> Iterator[FileInfo]:
    """Walk only where the pattern leads. A folder that matches brings all its files."""
    first, *rest = pattern
    if first == "**" and rest:
        yield from _matches(filesystem, folder, rest)
    for info in filesystem.get_file_info(FileSelector(folder, allow_not_found=True)):
        if is_hidden(info.base_name) or not fnmatchcase(info.base_name, first):
            continue
        if info.type == FileType.Directory and first == "**" and _is_ours(filesystem, info.path):
            logger.warning("skipped %s: is sentilare's own output", printable(info.path))
        elif info.type == FileType.Directory:
            yield from _matches(filesystem, info.path, pattern if first == "**" else rest or ["**"])
        elif info.is_file and not rest:
            yield info


def _is_ours(filesystem: FileSystem, folder: str) -> bool:
    """An earlier corpus has a text column too, and would bring every review a second time."""
    manifest = filesystem.get_file_info(f"{folder}/{MANIFEST}")
    if not manifest.is_file:
        return False
    with filesystem.open_input_file(manifest.path) as file:
        return b'"format": "sentilare ' in file.read(64)


def _outside(folder: str, files: list[InputFile]) -> list[InputFile]:
    filesystem, path = locate(folder)
    excluded = _identity(filesystem, path) + "/"
    return [
        file
        for file in files
        if file.named or not _identity(file.filesystem, file.path).startswith(excluded)
    ]


def _identity(filesystem: FileSystem, path: str) -> str:
    return str(Path(path).resolve()) if isinstance(filesystem, LocalFileSystem) else f"s3://{path}"
