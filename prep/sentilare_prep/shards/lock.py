"""One run at a time in an output folder. A killed run never leaves it locked for good."""

import fcntl
import json
import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from pyarrow import fs

from sentilare.errors import SentilareError

logger = logging.getLogger(__name__)

LOCK = "_lock"
LEASE_SECONDS = 120


@contextmanager
def locked(filesystem: fs.FileSystem, folder: str, location: str) -> Iterator[None]:
    busy = SentilareError(
        f"Another run is writing to {location}. Wait for it to end, or choose another --out."
    )
    if isinstance(filesystem, fs.LocalFileSystem):
        lock = _kernel_lock(Path(folder, LOCK), busy)
    else:
        lock = _lease(filesystem, f"{folder}/{LOCK}", busy)
    with lock:
        yield


@contextmanager
def _kernel_lock(path: Path, busy: SentilareError) -> Iterator[None]:
    # The file stays: deleting it would let two later runs lock two different files.
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise busy from None
        yield


@contextmanager
def _lease(filesystem: fs.FileSystem, path: str, busy: SentilareError) -> Iterator[None]:
    """Object stores have no locks, so the owner keeps rewriting a claim that soon runs out."""
    me = {"host": socket.gethostname(), "pid": os.getpid(), "run": uuid.uuid4().hex}
    done = threading.Event()

    def claim() -> None:
        with filesystem.open_output_stream(path) as file:
            file.write(json.dumps(me).encode())

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 6):
            try:
                claim()
            except OSError as error:
                logger.warning("Could not renew the lock %s: %s", path, error)

    if _live_owner(filesystem, path):
        raise busy
    claim()
    time.sleep(1)  # Of two runs that start together, the later claim stands.
    if _live_owner(filesystem, path) != me["run"]:
        raise busy
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        done.set()
        renewer.join()
        with suppress(OSError):
            filesystem.delete_file(path)


def _live_owner(filesystem: fs.FileSystem, path: str) -> str | None:
    info = filesystem.get_file_info(path)
    # An empty file is the kernel lock of a corpus that was copied up from a disk.
    if not info.size or time.time() - info.mtime.timestamp() > LEASE_SECONDS:
        return None
    with filesystem.open_input_file(path) as file:
        owner = json.loads(file.read())
    if owner["host"] == socket.gethostname() and not psutil.pid_exists(owner["pid"]):
        return None
    return str(owner["run"])
