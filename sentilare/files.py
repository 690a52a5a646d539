"""Digests local files, and writes them so that they are either whole or absent."""

import hashlib
import json
import shutil
import signal
import sys
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sentilare.errors import SentilareError


def digest(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def json_digest(*values: object) -> str:
    return digest(json.dumps(values, sort_keys=True).encode())


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def folder_digests(folder: Path) -> dict[str, str]:
    """Digest every file of a folder, but for the list and the lock of its owner."""
    paths = (path for path in folder.rglob("*") if not path.name.startswith("_sentilare."))
    files = sorted(path for path in paths if path.is_file())
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}


def verify_digests(folder: Path, digests: dict[str, str], cure: str) -> None:
    for name, expected in digests.items():
        path = folder / name
        if not path.is_file():
            raise SentilareError(f"{path} is missing. {cure}")
        if file_digest(path) != expected:
            raise SentilareError(f"{path} is damaged or was edited. {cure}")


def temporary_name(name: str) -> str:
    return f".tmp-{uuid.uuid4().hex[:8]}-{name}"


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a temporary name for a file or a new folder, which becomes `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(temporary_name(path.name))
    try:
        yield temporary
        temporary.replace(path)
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        temporary.unlink(missing_ok=True)


@contextmanager
def unwind_on_termination() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into `SystemExit`, so that scratch files are deleted on the way out.

    The exit status is the one that a shell reports for the signal. An ignored one stays ignored.
    """

    def unwind(number: int, frame: object) -> None:
        if not isinstance(sys.exception(), SystemExit):  # Else it would cut the clean-up short.
            raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    known = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [number for number in known if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def write_json(path: Path, content: object) -> None:
    with staged(path) as temporary:
        temporary.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
