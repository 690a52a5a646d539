"""The lock on a folder in S3, with runs that overlap in awkward ways."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from sentilare.errors import SentilareError
from sentilare_prep.shards import lock
from sentilare_prep.shards.output import OutputFolder
from support import wait_for

HEADER = {"format": "test", "version": 1}
SUCCESSOR = json.dumps({"host": "another machine", "pid": 1, "run": "successor"}).encode()


class SlowWrite:
    """A file system whose write number `slow` is held up until `release` is set."""

    def __init__(self, filesystem, slow):
        self.filesystem, self.left = filesystem, slow
        self.waiting, self.release = threading.Event(), threading.Event()

    def __getattr__(self, name):
        return getattr(self.filesystem, name)

    def open_output_stream(self, *arguments):
        self.left -= 1
        if not self.left:
            self.waiting.set()
            self.release.wait()
        return self.filesystem.open_output_stream(*arguments)


def holds(folder, stack):
    try:
        stack.enter_context(folder.locked())
    except SentilareError as error:
        assert "Another run is writing" in str(error)
        return False
    return True


@pytest.mark.parametrize("write", [1, 2])
def test_a_delayed_claim_leaves_exactly_one_holder(s3_bucket, write):
    delayed, prompt = OutputFolder(f"{s3_bucket}/out"), OutputFolder(f"{s3_bucket}/out")
    delayed.filesystem = slow = SlowWrite(delayed.filesystem, write)
    with ThreadPoolExecutor(1) as thread, ExitStack() as stack:
        first = thread.submit(holds, delayed, stack)
        slow.waiting.wait()
        second = holds(prompt, stack)
        slow.release.set()
        assert [first.result(), second].count(True) == 1


def test_of_runs_that_start_together_one_holds_it(s3_bucket):
    folders = [OutputFolder(f"{s3_bucket}/out") for _ in range(3)]
    with ExitStack() as stack, ThreadPoolExecutor(3) as threads:
        assert list(threads.map(holds, folders, [stack] * 3)).count(True) == 1


def test_a_run_that_was_replaced_publishes_nothing_and_leaves_the_lock(s3_bucket):
    folder, other = OutputFolder(f"{s3_bucket}/out"), OutputFolder(f"{s3_bucket}/out")
    with pytest.raises(SentilareError, match="took over"), folder.locked():
        folder.survey(HEADER)
        other.write("_lock", SUCCESSOR)
        folder.publish(HEADER, [], [])
    assert other.read("_lock") == SUCCESSOR
    with pytest.raises(FileNotFoundError):
        other.read("_manifest.json")


def test_a_replaced_run_stops_at_its_next_renewal(s3_bucket, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 0.6)
    folder, other = OutputFolder(f"{s3_bucket}/out"), OutputFolder(f"{s3_bucket}/out")

    def overlap():
        other.write("_lock", SUCCESSOR)
        folder.write("shard", b"")

    with pytest.raises(SentilareError, match="took over"), folder.locked():
        wait_for(overlap, 60)


def test_another_machines_claim_holds_until_it_runs_out(s3_bucket, monkeypatch):
    folder = OutputFolder(f"{s3_bucket}/out")
    folder.write("_lock", SUCCESSOR)
    with ExitStack() as stack:
        assert not holds(folder, stack)
        monkeypatch.setattr(lock, "LEASE_SECONDS", 1)
        wait_for(lambda: holds(folder, stack), 60)
