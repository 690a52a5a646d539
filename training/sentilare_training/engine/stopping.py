"""Notices requests to stop, which the loop honours between steps, after saving."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import FrameType

import psutil


class Stopped(KeyboardInterrupt):
    """Training was asked to stop, and has saved. Like Ctrl-C, it passes `except Exception`."""


@contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """Yield a function that says whether this process has been asked to stop."""
    received: list[int] = []

    def receive(number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGTERM, signal.SIGINT) if on_main_thread else ()
    before = {number: signal.signal(number, receive) for number in numbers}
    try:
        yield lambda: bool(received) or not all(map(is_alive, launchers()))
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@cache
def launchers() -> list[psutil.Process]:
    """Find the launcher's processes above this one.

    The `deepspeed` command dies of SIGTERM without telling its ranks, so they watch it.
    Call this early: a command that has already died cannot be found.
    """
    with suppress(psutil.Error):
        parents: list[psutil.Process] = psutil.Process().parents()[:2]
        if len(parents) == 2 and "deepspeed.launcher.launch" in parents[0].cmdline():
            names = ("deepspeed", "deepspeed.launcher.runner")
            is_runner = any(part.endswith(names) for part in parents[1].cmdline()[:3])
            return parents if is_runner else parents[:1]
    return []


def is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
