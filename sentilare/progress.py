"""Shows the log of our packages on stderr, above any progress bar."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from sentilare.process import is_first_rank
from sentilare.readers.messages import printable

_PACKAGES = ("sentilare", "sentilare_prep", "sentilare_training", "sentilare_eval", "sentilare_cli")


@contextmanager
def progress_on_stderr(*, always: bool = False) -> Iterator[None]:
    """Show our log for the length of a block, unless the program has set up logging itself."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, _PACKAGES):
            if logger.hasHandlers() and not always:
                continue
            stack.callback(setattr, logger, "handlers", logger.handlers)
            stack.callback(setattr, logger, "propagate", logger.propagate)
            stack.callback(logger.setLevel, logger.level)
            logger.handlers, logger.propagate = [_AboveProgressBars()], False
            logger.setLevel(logger.level or (logging.INFO if is_first_rank() else logging.ERROR))
        yield


def printable_lines(message: str) -> str:
    """Escape the control characters in a message, which may quote a file's name."""
    return "\n".join(map(printable, message.split("\n")))


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        with suppress(OSError):  # Ctrl-C ends a `| tee` too, and the run has yet to save.
            tqdm.write(printable_lines(self.format(record)), file=sys.stderr)
