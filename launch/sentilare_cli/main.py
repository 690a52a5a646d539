"""Finds the command, parses its flags, and turns a user's mistake into a line or two."""

import logging
import os
import re
import sys
import time
from contextlib import suppress
from importlib.metadata import version
from typing import NoReturn

from sentilare.errors import SentilareError
from sentilare.readers.messages import printable
from sentilare_cli import (
    analysis_commands,
    corpus_commands,
    knowledge_commands,
    model_commands,
    training_commands,
)
from sentilare_cli.parsing import Command, parse_flags
from sentilare_cli.results import is_first_rank
from sentilare_training.doctor.command import Doctor
from sentilare_training.recipes.demo import Demo
from sentilare_training.recipes.distill import Distill
from sentilare_training.recipes.learn.command import Learn
from sentilare_training.recipes.suggest.command import Suggest

COMMANDS: dict[str, type[Command]] = {
    "demo": Demo,
    "doctor": Doctor,
    "learn": Learn,
    "suggest": Suggest,
    "annotate": knowledge_commands.Annotate,
    "knowledge build": knowledge_commands.KnowledgeBuild,
    "knowledge train-tagger": knowledge_commands.TrainTagger,
    "prep": corpus_commands.Prep,
    "inspect": corpus_commands.Inspect,
    "pretrain": training_commands.Pretrain,
    "finetune": training_commands.Finetune,
    "distill": Distill,
    "evaluate": model_commands.Evaluate,
    "predict": model_commands.Predict,
    "analyze": analysis_commands.Analyze,
    "report": analysis_commands.Report,
    "explain": model_commands.Explain,
    "reproduce": training_commands.Reproduce,
    "export": model_commands.Export,
    "import-original": model_commands.ImportOriginal,
}
_PACKAGES = ("sentilare", "sentilare_prep", "sentilare_training", "sentilare_eval", "sentilare_cli")


def main(arguments: list[str] | None = None) -> None:
    given = sys.argv[1:] if arguments is None else arguments
    # The DeepSpeed launcher adds this flag, and says the same in the environment.
    given = [word for word in given if not re.fullmatch(r"--local_rank=\d+", word)]
    _log_to_stderr()
    try:
        parse(given).run()
        sys.stdout.flush()
    except BrokenPipeError:  # As after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except SentilareError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        print("\nInterrupted. Prep and training go on from here when run again.", file=sys.stderr)
        sys.exit(130)


def parse(arguments: list[str]) -> Command:
    for name, command in COMMANDS.items():
        words = name.split()
        if arguments[: len(words)] == words:
            return parse_flags(command, name, arguments[len(words) :])
    if arguments == ["--version"]:
        print(version("sentilare"))
    elif not arguments or arguments[-1] in ("-h", "--help"):
        print("usage: sentilare COMMAND [--help]\n")
        for name, command in COMMANDS.items():
            print(f"  {name:<24}{(command.__doc__ or '').splitlines()[0]}")
    else:
        raise SentilareError(f"There is no command {arguments[0]!r}. Try: {', '.join(COMMANDS)}.")
    sys.exit(0)


def _log_to_stderr() -> None:
    for package in _PACKAGES:
        logger = logging.getLogger(package)
        logger.handlers = [_AboveProgressBars()]
        logger.propagate = False
        logger.setLevel(logging.INFO if is_first_rank() else logging.ERROR)


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        with suppress(OSError):  # Ctrl-C ends a `| tee` too, and the run has yet to save.
            tqdm.write(_printable(self.format(record)), file=sys.stderr)


def _printable(message: str) -> str:
    """A message may quote a file's name, which may hold control characters."""
    return "\n".join(map(printable, message.split("\n")))


def _fail(message: str) -> NoReturn:
    if not is_first_rank():
        # If the first rank has the same error, the launcher ends this one before it repeats it.
        time.sleep(10)
    print(f"error: {_printable(message)}", file=sys.stderr)
    sys.exit(1)
