"""The lock on a folder in S3, with runs that overlap in awkward ways."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from sentilare.errors import SentilareError
from sentilare.stored import lock
from sentilare_prep.shards.output import OutputFolder
from support import wait_for

HEADER = {"format": "test", "version": 1}
SUCCESSOR = json.dumps({"host": "another machine", "pid": 1, "run": "successor"}).encode()


class Wrapped:
    def __getattr__(self, name):
        return getattr(self.filesystem, name)


class SlowWrite(Wrapped):
    """A file system whose write number `slow` is held up until `release` is set."""

    def __init__(self, filesystem, slow):
        self.filesystem, self.left = filesystem, slow
        self.waiting, self.release = threading.Event(), threading.Event()

    def open_output_stream(self, *arguments):
        self.left -= 1
        if not self.left:
            self.waiting.set()
            self.release.wait()
        return self.filesystem.open_output_stream(*arguments)


class InStep(Wrapped):
    """Runs that share a barrier list the bids together, and withdraw none before all have."""

    def __init__(self, filesystem, barrier):
        self.filesystem, self.barrier = filesystem, barrier

    def get_file_info(self, place):
        if isinstance(place, str):
            return self.filesystem.get_file_info(place)
        with suppress(threading.BrokenBarrierError):
            self.barrier.wait()
        listed = self.filesystem.get_file_info(place)
        with suppress(threading.BrokenBarrierError):
            self.barrier.wait()
        return listed


class ChangedOnceOpen(Wrapped):
    """Calls `change` once, between the request for a file's size and that for its bytes."""

    def __init__(self, filesystem, name, change):
        self.filesystem, self.name, self.change = filesystem, name, change

    def open_input_file(self, path):
        file = self.filesystem.open_input_file(path)
        if self.change and path.endswith(self.name):
            self.change()
            self.change = None
        return file


def holds(folder, stack):
    try:
        stack.enter_context(folder.locked())
    except SentilareError as error:
        assert "Another run is writing" in str(error)
        return False
    return True


@pytest.mark.parametrize("write", [1, 2])
def test_a_delayed_claim_leaves_exactly_one_holder(s3_bucket, write, monkeypatch):
    monkeypatch.setattr(lock, "BID_SECONDS", 1)
    delayed, prompt = OutputFolder(f"{s3_bucket}/out"), OutputFolder(f"{s3_bucket}/out")
    delayed.filesystem = slow = SlowWrite(delayed.filesystem, write)
    with ThreadPoolExecutor(1) as thread, ExitStack() as stack:
        first = thread.submit(holds, delayed, stack)
        slow.waiting.wait()
        second = holds(prompt, stack)
        slow.release.set()
        assert [first.result(), second].count(True) == 1


@pytest.mark.parametrize("in_step", [False, True])
def test_of_runs_that_start_together_one_holds_it(s3_bucket, in_step):
    folders = [OutputFolder(f"{s3_bucket}/out") for _ in range(3)]
    barrier = threading.Barrier(3, timeout=2)
    for folder in folders if in_step else ():
        folder.filesystem = InStep(folder.filesystem, barrier)
    with ExitStack() as stack, ThreadPoolExecutor(3) as threads:
        assert list(threads.map(holds, folders, [stack] * 3)).count(True) == 1


@pytest.mark.parametrize("name", ["_lock", "_lock-bids/0"])
def test_a_claim_that_is_withdrawn_while_it_is_read_is_no_claim(s3_bucket, name):
    folder, other = OutputFolder(f"{s3_bucket}/out"), OutputFolder(f"{s3_bucket}/out")
    other.write(name, SUCCESSOR)
    folder.filesystem = changed = ChangedOnceOpen(
        folder.filesystem, name, lambda: other.filesystem.delete_file(f"{other.path}/{name}")
    )
    with ExitStack() as stack:
        assert holds(folder, stack)
    assert changed.change is None


@pytest.mark.parametrize("host", ["near", "a machine with a much longer name"])
def test_a_claim_that_is_replaced_while_it_is_read_is_respected(s3_bucket, host):
    folder, other = OutputFolder(f"{s3_bucket}/out"), OutputFolder(f"{s3_bucket}/out")
    other.write("_lock", SUCCESSOR)
    claim = json.dumps({"host": host, "pid": 1, "run": "successor"}).encode()
    folder.filesystem = changed = ChangedOnceOpen(
        folder.filesystem, "_lock", lambda: other.write("_lock", claim)
    )
    with ExitStack() as stack:
        assert not holds(folder, stack)
    assert changed.change is None
    assert other.read("_lock") == claim


@pytest.mark.parametrize("name", ["0", "z"])
def test_a_bid_left_by_another_machine_holds_until_it_runs_out(s3_bucket, name, monkeypatch):
    monkeypatch.setattr(lock, "BID_SECONDS", 0.5)
    folder = OutputFolder(f"{s3_bucket}/out")
    folder.write(f"_lock-bids/{name}", SUCCESSOR)
    with ExitStack() as stack:
        assert not holds(folder, stack)
        monkeypatch.setattr(lock, "LEASE_SECONDS", 1)
        wait_for(lambda: holds(folder, stack), 60)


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
