"""Lets one run at a time into an output folder. A killed run never locks it for good."""

import json
import logging
import os
import socket
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from sentilare.errors import SentilareError
from sentilare.storage import s3_endpoint
from sentilare.stored.listing import LOCK, Place

logger = logging.getLogger(__name__)

LEASE_SECONDS = 120.0
_NOT_AS_READ = ("NoSuchKey", "PreconditionFailed", "ConditionalRequestConflict")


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


class _Claim(NamedTuple):
    owner: dict[str, Any]
    etag: str
    age: float
    """In seconds, by the store's clock."""


class Lease:
    """A lock in S3: a claim that soon runs out, unless its owner keeps rewriting it.

    Each write is conditional on the claim that was just read, so of two rivals only one succeeds.
    Arrow's client has no such write, which is why this one uses boto3.
    """

    def __init__(self, folder: Place) -> None:
        import boto3  # type: ignore[import-untyped]
        from botocore.config import Config  # type: ignore[import-untyped]

        self._client = boto3.Session().client(
            "s3",
            endpoint_url=s3_endpoint(),
            region_name=folder.filesystem.region,
            config=Config(request_checksum_calculation="when_required"),  # For other servers.
        )
        bucket, _, key = f"{folder.path}/{LOCK}".partition("/")
        self._object, self._location = {"Bucket": bucket, "Key": key}, folder.location
        self._me = {"host": socket.gethostname(), "pid": os.getpid(), "run": uuid.uuid4().hex}
        self._lost = False

    @contextmanager
    def held(self) -> Iterator[None]:
        claim = self._read()
        if self._is_live(claim) or not self._replace(claim):
            raise _busy(self._location)
        done = threading.Event()
        renewer = threading.Thread(target=self._renew_until, args=(done,), daemon=True)
        renewer.start()
        try:
            yield
        finally:
            done.set()
            renewer.join()
            with suppress(OSError):
                if self._is_mine(self._read()):
                    self._request("delete_object")

    def renew(self) -> None:
        """Rewrite the claim, unless this run was taken for dead while it was paused or cut off."""
        claim = self._read()
        self._lost = self._lost or not (self._is_mine(claim) and self._replace(claim))
        self.raise_if_lost()

    def raise_if_lost(self) -> None:
        if self._lost:
            raise SentilareError(
                f"Another run took over {self._location} while this one was paused or cut off. "
                "Run the command again when that one has ended: finished shards are kept."
            )

    def _renew_until(self, done: threading.Event) -> None:
        while not done.wait(LEASE_SECONDS / 6):
            try:
                self.renew()
            except OSError as error:
                logger.warning("Could not renew the lock on %s: %s", self._location, error)
            except SentilareError:
                return  # The run's next write raises it.

    def _read(self) -> _Claim | None:
        if not (answer := self._request("get_object")):
            return None
        now = parsedate_to_datetime(answer["ResponseMetadata"]["HTTPHeaders"]["date"][:29])
        owner = {}
        with suppress(ValueError, TypeError):  # A folder copied from a disk has an empty file.
            owner = dict(json.loads(answer["Body"]))
        return _Claim(owner, answer["ETag"], (now - answer["LastModified"]).total_seconds())

    def _replace(self, claim: _Claim | None) -> bool:
        condition = {"IfMatch": claim.etag} if claim else {"IfNoneMatch": "*"}
        body = json.dumps({**self._me, "write": uuid.uuid4().hex})  # So that its ETag changes.
        # A refused write may have lost to this run's own: a retry, or the renewing thread.
        is_written = self._request("put_object", Body=body.encode(), **condition)
        return bool(is_written) or self._is_mine(self._read())

    def _request(self, method: str, **arguments: object) -> dict[str, Any] | None:
        """Return the store's answer, or None if the claim is missing or a condition failed."""
        from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped]

        try:
            answer: dict[str, Any] = getattr(self._client, method)(**self._object, **arguments)
            return answer | ({"Body": answer["Body"].read()} if "Body" in answer else {})
        except (BotoCoreError, ClientError) as error:
            if isinstance(error, ClientError) and error.response["Error"]["Code"] in _NOT_AS_READ:
                return None
            raise OSError(str(error)) from error

    def _is_mine(self, claim: _Claim | None) -> bool:
        return claim is not None and claim.owner.get("run") == self._me["run"]

    def _is_live(self, claim: _Claim | None) -> bool:
        import psutil

        if not claim or "pid" not in claim.owner or claim.age > LEASE_SECONDS:
            return False
        is_here = claim.owner.get("host") == self._me["host"]
        return not is_here or bool(psutil.pid_exists(claim.owner["pid"]))
