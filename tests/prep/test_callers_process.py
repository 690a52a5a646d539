"""A run on a local Ray leaves the process that called it as it was."""

import sys

import pytest

from support import corpus_rows, many_reviews, run, write_lines

TWO_RUNS = """
import faulthandler, os, resource, signal, sys
import sentilare

def state():
    # Only the kernel knows of the handlers that native code has set or removed.
    caught = int(open("/proc/self/status").read().split("SigCgt:")[1].split()[0], 16)
    return {
        **{number: (signal.getsignal(number), caught >> number - 1 & 1) for number in range(1, 32)},
        **os.environ,
        "excepthook": sys.excepthook,
        "faulthandler": faulthandler.is_enabled(),
        "open files": resource.getrlimit(resource.RLIMIT_NOFILE),
    }

received = []
signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
resource.setrlimit(resource.RLIMIT_NOFILE, (1000, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
import pyarrow.fs, pyarrow.parquet
for out in ("first", "second"):
    before = state()
    sentilare.prepare("in.jsonl", out=out, attention="prior", workers=1, shard_rows=10)
    after = state()
    changed = {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}
    assert "ray" in sys.modules and not changed, changed
    signal.raise_signal(signal.SIGTERM)
    faulthandler.enable()
assert received == [signal.SIGTERM] * 2
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_two_runs_in_one_process_leave_it_unchanged(tmp_path):
    rows = many_reviews(30)
    write_lines(tmp_path / "in.jsonl", rows)
    assert run(sys.executable, "-c", TWO_RUNS, cwd=tmp_path).stdout == ""
    for out in ("first", "second"):
        assert [row["id"] for row in corpus_rows(tmp_path / out)] == [r["review_id"] for r in rows]
