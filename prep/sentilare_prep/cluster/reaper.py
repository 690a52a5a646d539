"""Ends a local Ray's processes when its driver ends, even by SIGKILL.

The kernel ends the driver's own children, but the raylet's agents then spend a minute trying to
report its death. So a small process waits for a pipe from the driver to close, and kills whatever
inherited this start's mark. It knows no process by name, and so touches no other Ray.
"""

import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

_MARK = "SENTILARE_RAY_START"


@contextmanager
def reaped(scratch: str) -> Iterator[dict[str, str]]:
    """Yield variables that mark processes. On exit, kill those processes and delete `scratch`."""
    mark = uuid.uuid4().hex
    with subprocess.Popen(
        [sys.executable, "-P", __file__, mark, scratch],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # A signal to the driver's whole group must not reach it.
    ) as reaper:
        try:
            # Ray would write each process's title over its environment, and so over the mark.
            yield {_MARK: mark, "SPT_NOENV": "1"}
        finally:
            reaper.communicate(b"\n")  # A forked child of the driver may hold the pipe open.


def _reap(mark: str) -> None:
    # Until none is left, since one may start another as it is killed.
    while marked := [process for process in psutil.process_iter() if _has(mark, process)]:
        for process in marked:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _has(mark: str, process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        is_younger = process.create_time() >= psutil.Process().create_time()
        return bool(is_younger and process.environ().get(_MARK) == mark)
    return False


if __name__ == "__main__":
    sys.stdin.readline()
    _reap(sys.argv[1])
    shutil.rmtree(sys.argv[2], ignore_errors=True)
