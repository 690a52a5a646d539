"""The cache: what is slow to compute, named by its content, within a size limit.

Past the limit, the entries that were used longest ago go, unless a process holds them. A holder
locks a file of its own, so that a killed process holds nothing.
"""

import os
import re
import shutil
import uuid
import weakref
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

from filelock import BaseFileLock, FileLock, Timeout

from sentilare.errors import SentilareError
from sentilare.files import staged, temporary_name

# Nothing outside these folders is ever counted or deleted: the cache may share its root.
Kind = Literal[
    "annotations-1", "bundles", "encoders", "int8-1", "lessons-1", "packs", "passages-1", "tokens-1"
]

_LIMIT, _DEFAULT_LIMIT = "SENTILARE_CACHE_LIMIT", "20GB"
_UNITS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_HOLDERS, _LOCK = "in-use", "in-use.lock"
# An entry, its lock, or what a killed process left half made. They share the stem.
_PART = re.compile(r"(?:\.tmp-[0-9a-f]{8}-)*(?P<stem>[0-9a-f]{24}[\w-]*)(?:\.\w+)?")
_HOLDER = re.compile(r"(?P<kind>[\w-]+)\.(?P<stem>[\w-]+)\.[0-9a-f]{32}")
_KEPT: dict[Path, "Entry"] = {}


def cache_root() -> Path:
    """Everything under it can be deleted, and is then computed again."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("SENTILARE_CACHE") or user_cache / "sentilare").absolute()


def size_limit() -> int:
    """In bytes."""
    text = os.environ.get(_LIMIT) or _DEFAULT_LIMIT
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)B?", text.strip().upper())
    if not match:
        raise SentilareError(f"{_LIMIT} is {text!r}. Give a size such as 500MB or 20GB.")
    return int(float(match[1]) * _UNITS[match[2]])


class Entry:
    """A file or folder of the cache, in use until this object goes or its `with` block ends."""

    def __init__(self, kind: Kind, name: str, make: Callable[[Path], object]) -> None:
        """`name` starts with a digest. One process calls `make`, and its neighbours wait."""
        assert _PART.fullmatch(name), name
        self._root, self._limit = cache_root(), size_limit()
        self.path = self._root / kind / name
        for folder in (self.path.parent, self._root / _HOLDERS):
            folder.mkdir(parents=True, exist_ok=True)
        mark = self._root / _HOLDERS / f"{kind}.{self.path.stem}.{uuid.uuid4().hex}"
        holder = FileLock(mark, thread_local=False)
        with FileLock(self._root / _LOCK):
            holder.acquire()
        self._release = weakref.finalize(self, _release, holder, self.path, os.getpid())
        with self.lock():
            if not self.path.exists():
                with staged(self.path) as temporary:
                    make(temporary)
        _touch(self.path)
        self.trim_cache()

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *error: object) -> None:
        self._release()

    def keep(self) -> Path:
        """Hold it until the process ends."""
        return _KEPT.setdefault(self.path, self).path

    def lock(self) -> BaseFileLock:
        """For whoever writes to it."""
        return FileLock(self.path.with_suffix(".lock"))

    def trim_cache(self) -> None:
        """Call this after making the entry larger."""
        with FileLock(self._root / _LOCK):
            _trim(self._root, self._limit)


def _release(holder: BaseFileLock, path: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked child shares the lock, and must leave it alone.
        _touch(path)
        holder.release()
        with suppress(OSError):
            Path(holder.lock_file).unlink()


def _touch(path: Path) -> None:
    """An entry's modification time is its last use. Many file systems keep no access time."""
    with suppress(OSError):
        os.utime(path)


def _trim(root: Path, limit: int) -> None:
    parts: dict[tuple[str, str], list[Path]] = defaultdict(list)
    for kind in get_args(Kind):
        for path in (root / kind).glob("*"):
            if match := _PART.fullmatch(path.name):
                parts[kind, match["stem"]].append(path)
    sizes = {key: sum(map(_size, paths)) for key, paths in parts.items()}
    excess = sum(sizes.values()) - limit
    for key in sorted(parts.keys() - _held(root), key=lambda key: _last_use(parts[key])):
        if excess <= 0:
            break
        with suppress(OSError):  # In a shared cache, it may be another user's.
            for path in parts[key]:
                _remove(path)
            excess -= sizes[key]


def _held(root: Path) -> set[tuple[str, str]]:
    held = set()
    for mark in (root / _HOLDERS).iterdir():
        if match := _HOLDER.fullmatch(mark.name):
            try:
                with FileLock(mark, blocking=False):
                    mark.unlink(missing_ok=True)
            except (Timeout, PermissionError):
                held.add((match["kind"], match["stem"]))
    return held


def _size(path: Path) -> int:
    size = 0
    with suppress(FileNotFoundError):  # Its holder may be renaming it.
        for part in (path, *path.rglob("*")):
            size += part.lstat().st_size if part.is_file() else 0
    return size


def _last_use(parts: list[Path]) -> int:
    """Leftovers with no entry come first."""
    whole = (path for path in parts if path.suffix != ".lock" and not path.name.startswith("."))
    return max((path.lstat().st_mtime_ns for path in whole if path.exists()), default=0)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        # Renamed first, so that a kill leaves no half of an entry under its name.
        shutil.rmtree(path.rename(path.with_name(temporary_name(path.name))))
    else:
        path.unlink(missing_ok=True)
