"""Quiets transformers while it loads a model, and turns its errors into ours."""

from collections.abc import Iterator
from contextlib import contextmanager

from sentilare.errors import SentilareError


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Silence transformers' progress bars, and its reports of new heads: every task adds one."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@contextmanager
def quiet_loading(source: str, kind: str) -> Iterator[None]:
    try:
        with quiet_transformers():
            yield
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise SentilareError(
            f"Cannot load the {kind} {source}. Give a model folder or a name on the model hub. "
            f"({cause})"
        ) from error
