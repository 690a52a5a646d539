"""Undoes our changes to this process, since it may be a caller's own."""

import logging
import os
import random
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set some environment variables for the length of a block."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def restored_process() -> Iterator[None]:
    """Put back the environment, signal handlers, root logger and random state after a block.

    Ray, torch and scikit-learn each change some of these as they load or start.
    """
    with ExitStack() as stack:
        stack.callback(_set_environment, dict(os.environ))
        stack.callback(setattr, sys, "excepthook", sys.excepthook)
        stack.callback(setattr, logging.root, "handlers", logging.root.handlers.copy())
        stack.callback(logging.root.setLevel, logging.root.level)
        stack.callback(random.setstate, random.getstate())
        if threading.current_thread() is threading.main_thread():
            stack.callback(_set_handlers, {n: signal.getsignal(n) for n in signal.valid_signals()})
        # A library that the caller has not imported has no state that the caller could miss.
        if numpy_random := sys.modules.get("numpy.random"):
            stack.callback(numpy_random.set_state, numpy_random.get_state())
        if torch := sys.modules.get("torch"):
            gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
            stack.enter_context(torch.random.fork_rng(gpus))
            if gpus:
                stack.callback(torch.cuda.set_device, torch.cuda.current_device())
        yield


def is_first_rank() -> bool:
    """Say whether this process is the one that speaks for a run: the first rank, or a lone one."""
    return os.environ.get("RANK", "0") == "0"


def _set_environment(variables: Mapping[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables.items() - os.environ.items())


def _set_handlers(handlers: Mapping[Any, Any]) -> None:
    for number, handler in handlers.items():
        # None stands for a handler that was set from C, which Python cannot set again.
        if handler is not None and signal.getsignal(number) != handler:
            signal.signal(number, handler)
