"""deepspeed --num_accelerators 2 ranks_script.py RUNS.json

Takes several runs in one launch, since starting the ranks costs more than the runs do.
"""

import json
import os
import signal
import sys
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

import support
from sentilare.errors import SentilareError
from sentilare.files import write_json
from sentilare.models import classifiers
from sentilare_training.engine import checkpoints
from sentilare_training.engine import deepspeed_engine as engine
from sentilare_training.engine.stopping import Stopped


def signalling(function, number, when):
    def wrapped(*arguments):
        if when(*arguments) and os.environ["RANK"] == ("0" if number == signal.SIGKILL else "1"):
            os.kill(os.getpid(), number)
        return function(*arguments)

    return wrapped


def take(kind, term_at=None, kill_at=None, kill_saving=None, second_rank=None, **settings):
    settings |= second_rank if second_rank and os.environ["RANK"] == "1" else {}
    begin, save = engine.Engine.begin_step, checkpoints.save_file
    begin = signalling(begin, signal.SIGTERM, lambda _, step: step == term_at)
    begin = signalling(begin, signal.SIGKILL, lambda _, step: step == kill_at)
    ending = f"{kill_saving}/moments.safetensors"
    save = signalling(save, signal.SIGKILL, lambda _, path: str(path).endswith(ending))
    with ExitStack() as stack, suppress(Stopped):
        stack.enter_context(patch.object(engine.Engine, "begin_step", begin))
        stack.enter_context(patch.object(checkpoints, "save_file", save))
        try:
            result = asdict(getattr(support, kind)(**settings))
        except SentilareError as error:
            if not second_rank:
                raise
            result = {"error": str(error)}
        if os.environ["RANK"] == "0":
            write_json(Path(settings["out"], "result.json"), result)


if __name__ == "__main__":
    classifiers.DROPOUT = 0.0  # Each rank would draw its own, and so differ from a single one.
    # The one piece of hardware that is pretended. Half precision runs on any CPU, if slowly.
    engine.import_deepspeed("cpu").get_accelerator().is_fp16_supported = lambda: True
    for run in json.loads(Path(sys.argv[-1]).read_text()):
        take(**run)
