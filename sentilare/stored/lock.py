"""One run at a time in an output folder. A killed run never leaves it locked for good."""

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
from filelock import FileLock, Timeout
from pyarrow import fs

from sentilare.errors import SentilareError
from sentilare.stored.listing import LOCK, Place

logger = logging.getLogger(__name__)

LEASE_SECONDS = 120.0
BID_SECONDS = 20.0
_BIDS = f"{LOCK}-bids"
_POLL_SECONDS = 0.2
_REREADS = 3


def _busy(location: str) -> SentilareError:
    return SentilareError(
        f"Another run is writing to {location}. Wait for it to end, or choose another --out."
    )


@contextmanager
def file_lock(folder: Place) -> Iterator[None]:
    """Lock a local folder. The operating system lets go when the process ends."""
    path = Path(folder.path, LOCK)
    try:
        lock = FileLock(path).acquire(blocking=False)
    except Timeout:
        raise _busy(folder.location) from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # filelock notices a file that went while it was locking it.
                path.unlink()


class Lease:
    """Object stores have no locks, so the owner keeps rewriting a claim that soon runs out."""

    def __init__(self, folder: Place) -> None:
        self._filesystem, self._folder = folder.filesystem, folder.path
        self._location = folder.location
        self._run = uuid.uuid4().hex
        self._path = f"{folder.path}/{LOCK}"
        self._lost = False

    @contextmanager
    def held(self) -> Iterator[None]:
        self._acquire()
        done = threading.Event()
        renewer = threading.Thread(target=self._renew_until, args=(done,), daemon=True)
        renewer.start()
        try:
            yield
        finally:
            done.set()
            renewer.join()
            with suppress(OSError):
                if self._is_mine():
                    self._filesystem.delete_file(self._path)

    def renew(self) -> None:
        """A run that was suspended or cut off may have been taken for dead, and replaced."""
        self._lost = self._lost or not self._is_mine()
        self.raise_if_lost()
        self._claim(self._path)

    def raise_if_lost(self) -> None:
        if self._lost:
            raise SentilareError(
                f"Another run took over {self._location} while this one was paused or cut off. "
                "Run the command again when that one has ended: finished shards are kept."
            )

    def _acquire(self) -> None:
        """Arrow's client has no conditional write, so only a sole bidder may write the claim.

        Each run writes a bid under its own name, and then lists the bids. S3 lists what has been
        written, so of any two runs at least one sees the other, however their writes are delayed.
        """
        mine = f"{self._folder}/{_BIDS}/{self._run}"
        self._claim(mine)
        try:
            now = self._filesystem.get_file_info(mine).mtime.timestamp()  # The store's clock.
            self._outlast_rivals(mine, now)
            if self._is_live(self._filesystem.get_file_info(self._path), now):
                raise _busy(self._location)
            self._claim(self._path)
        finally:
            with suppress(OSError):
                self._filesystem.delete_file(mine)

    def _outlast_rivals(self, mine: str, now: float) -> None:
        """The bid whose name sorts first stays, so that runs cannot all give way to each other."""
        deadline = time.monotonic() + BID_SECONDS
        while True:
            bids = self._filesystem.get_file_info(fs.FileSelector(f"{self._folder}/{_BIDS}"))
            rivals = [bid.path for bid in bids if bid.path != mine and self._is_live(bid, now)]
            if not rivals:
                return
            if min(rivals) < mine or time.monotonic() > deadline:
                raise _busy(self._location)
            time.sleep(_POLL_SECONDS)

    def _renew_until(self, done: threading.Event) -> None:
        while not done.wait(LEASE_SECONDS / 6):
            try:
                self.renew()
            except OSError as error:
                logger.warning("Could not renew the lock %s: %s", self._path, error)
            except SentilareError:
                return  # The run's next write raises it.

    def _claim(self, path: str) -> None:
        me = {"host": socket.gethostname(), "pid": os.getpid(), "run": self._run}
        with self._filesystem.open_output_stream(path) as file:
            file.write(json.dumps(me).encode())

    def _owner(self, path: str) -> dict[str, str | int]:
        """Arrow asks for the size and then for the bytes, and a claim may change in between.

        A deleted one then fails as any broken request does, and a longer one comes cut.
        """
        for _ in range(_REREADS):
            with suppress(OSError, ValueError):
                return self._read_claim(path)
        return self._read_claim(path)

    def _read_claim(self, path: str) -> dict[str, str | int]:
        # An empty file is the kernel lock of a corpus that was copied up from a disk.
        with suppress(FileNotFoundError), self._filesystem.open_input_file(path) as file:
            return dict(json.loads(file.read() or "{}"))
        return {}

    def _is_mine(self) -> bool:
        return self._owner(self._path).get("run") == self._run

    def _is_live(self, claim: fs.FileInfo, now: float) -> bool:
        if not claim.size or now - claim.mtime.timestamp() > LEASE_SECONDS:
            return False
        if not (owner := self._owner(claim.path)):
            return False
        return owner["host"] != socket.gethostname() or bool(psutil.pid_exists(owner["pid"]))
