"""The lock on a folder in S3, with runs that overlap in awkward ways."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from sentilare.errors import SentilareError
from sentilare.stored import lock
from sentilare.stored.listing import LOCK, Place
from sentilare_prep.shards.output import OutputFolder
from support import wait_for

HEADER = {"format": "test", "version": 1}
SUCCESSOR = json.dumps({"host": "another machine", "pid": 1, "run": "successor"}).encode()


@pytest.fixture
def place(s3_bucket):
    return Place(f"{s3_bucket}/out")


def put_claim(place, content=SUCCESSOR):
    with place.filesystem.open_output_stream(f"{place.path}/{LOCK}") as file:
        file.write(content)


def before_its_write(lease, action):
    """Run `action` once, after the lease has read the claim and before it writes its own."""
    actions = [action]

    def hook(**_):
        while actions:
            actions.pop()()

    lease._client.meta.events.register("before-call.s3.PutObject", hook)
    return lease


def holds(lease, stack):
    try:
        stack.enter_context(lease.held())
    except SentilareError as error:
        assert "Another run is writing" in str(error)
        return False
    return True


@pytest.mark.parametrize("left_behind", [None, b"", b"[1]"])
def test_a_delayed_claim_leaves_exactly_one_holder(place, left_behind):
    if left_behind is not None:
        put_claim(place, left_behind)
    with ExitStack() as stack:
        prompt = []
        delayed = before_its_write(
            lock.Lease(place), lambda: prompt.append(holds(lock.Lease(place), stack))
        )
        assert not holds(delayed, stack)
        assert prompt == [True]
    assert not place.exists(LOCK)


def test_of_runs_that_all_find_the_folder_free_one_holds_it(place):
    barrier, turn = threading.Barrier(3, timeout=60), threading.Lock()

    def all_have_read():
        barrier.wait()
        turn.acquire()  # Unlike S3, the test server does not check and write in one step.

    def try_to_hold(lease):
        try:
            return holds(lease, stack)
        finally:
            turn.release()

    leases = [before_its_write(lock.Lease(place), all_have_read) for _ in range(3)]
    with ExitStack() as stack, ThreadPoolExecutor(3) as threads:
        assert list(threads.map(try_to_hold, leases)).count(True) == 1


def test_a_renewal_never_overwrites_a_successors_claim(place):
    lease = lock.Lease(place)
    with pytest.raises(SentilareError, match="took over"), lease.held():
        before_its_write(lease, lambda: put_claim(place)).renew()
    assert place.read(LOCK) == SUCCESSOR


def test_two_renewals_of_one_run_may_overlap(place):
    lease = lock.Lease(place)
    with lease.held(), ExitStack() as stack:
        before_its_write(lease, lease.renew).renew()
        assert not holds(lock.Lease(place), stack)


def test_a_run_that_was_replaced_publishes_nothing_and_leaves_the_lock(place):
    folder = OutputFolder(place.location)
    with pytest.raises(SentilareError, match="took over"), folder.locked():
        folder.survey(HEADER)
        put_claim(place)
        folder.publish(HEADER, [], [])
    assert place.read(LOCK) == SUCCESSOR
    assert not place.exists("_manifest.json")


def test_a_replaced_run_stops_at_its_next_renewal(place, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 0.6)
    folder = OutputFolder(place.location)

    def overlap():
        put_claim(place)
        folder.write_shard("shard", b"")

    with pytest.raises(SentilareError, match="took over"), folder.locked():
        wait_for(overlap, 60)


def test_another_machines_claim_holds_until_it_runs_out(place, monkeypatch):
    put_claim(place)
    with ExitStack() as stack:
        assert not holds(lock.Lease(place), stack)
        monkeypatch.setattr(lock, "LEASE_SECONDS", 1)
        wait_for(lambda: holds(lock.Lease(place), stack), 60)


def test_a_missing_bucket_is_named_and_not_taken_for_a_rival(s3_bucket):
    with (
        pytest.raises(SentilareError, match="NoSuchBucket"),
        OutputFolder(f"{s3_bucket}-x/a").locked(),
    ):
        pass
