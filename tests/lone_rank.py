"""One rank of a pretraining run, as Slurm starts it: no launcher ends it when a peer is lost."""

import os
import signal
import sys
import time

import torch.distributed.distributed_c10d as c10d

from sentilare_cli.main import main
from sentilare_training import pretrain
from sentilare_training.engine.deepspeed_engine import Engine

FAULTS = {
    "die": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "freeze": lambda: os.kill(os.getpid(), signal.SIGSTOP),
    "hang": lambda: time.sleep(600),
    "dawdle": lambda: time.sleep(14),
}


def before(owner, name, action):
    function = getattr(owner, name)
    setattr(owner, name, lambda *arguments: (action(*arguments), function(*arguments))[1])


def refuse_large_pickles():
    pickled = c10d._object_to_tensor

    def small(*arguments):
        content, size = pickled(*arguments)
        assert len(content) < 50_000, "tensors must travel as tensors"
        return content, size

    c10d._object_to_tensor = small


def run_rank(words, variables, log, fault, step):
    """Rank 1 meets `fault` at `step`, or in its set-up if that is None."""
    os.environ.update(variables)
    for stream, suffix in ((sys.stdout, ".out"), (sys.stderr, ".err")):
        os.dup2(os.open(log.with_suffix(suffix), os.O_WRONLY | os.O_CREAT), stream.fileno())
    refuse_large_pickles()
    if fault and variables["RANK"] == "1" and step is None:
        before(pretrain, "train", lambda *_: FAULTS[fault]())
    elif fault and variables["RANK"] == "1":
        before(Engine, "begin_step", lambda _, now: now == step and FAULTS[fault]())
    main(["pretrain", *map(str, words)])
