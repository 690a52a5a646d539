"""python notebook_session.py BACKBONE

Calls one function after another, as a notebook would, and fails if any changes the process.
"""

import logging
import os
import random
import signal
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import torch
import torch.distributed as dist

import sentilare
import toy_tasks
from support import SAMPLE, largest_difference, read_lines, write_lines


def state():
    loggers = map(logging.getLogger, ("", "sentilare", "sentilare_prep", "sentilare_training"))
    return {
        "environment": dict(os.environ),
        "signals": [signal.getsignal(number) for number in sorted(signal.valid_signals())],
        "excepthook": sys.excepthook,
        "streams": (sys.stdout, sys.stderr),
        "logging": [(log.level, log.propagate, list(log.handlers)) for log in loggers],
        "random": (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]),
        "torch's random": torch.get_rng_state().tolist(),
        "torch": (torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype()),
        "process group": dist.group.WORLD,
    }


def call(function, *arguments, **keywords):
    before = state()
    try:
        return function(*arguments, **keywords)
    finally:
        after = state()
        changed = [name for name in before if before[name] != after[name]]
        assert not changed, f"{function.__name__} changed {changed}"


def interrupted(function, **keywords):
    from sentilare_training.engine.deepspeed_engine import Engine

    def begin_step(engine, step, begin=Engine.begin_step):
        if step == 1:
            signal.raise_signal(signal.SIGINT)
        begin(engine, step)

    with patch.object(Engine, "begin_step", begin_step), pytest.raises(KeyboardInterrupt):
        call(function, **keywords)


def session(base):
    reviews = pd.DataFrame(read_lines(SAMPLE / "reviews.jsonl"))
    labels = write_lines(Path("labels.jsonl"), toy_tasks.rows("mentions", 40))
    tuning = {"task": "joint", "train": labels, "base": base, "max_steps": 4}
    call(sentilare.finetune, out="whole", **tuning)
    interrupted(sentilare.finetune, out="resumed", **tuning)
    assert call(sentilare.finetune, out="resumed", **tuning).resumed_from_step == 2
    assert largest_difference("whole", "resumed") == 0

    assert call(sentilare.prepare, reviews, out="corpus", attention="prior", workers=1).nodes == 1
    call(sentilare.evaluate, "whole", labels)
    call(sentilare.export, "whole", out="exported", onnx=True)
    call(sentilare.learn, reviews[:20], base=base, effort=0.02, out="learned")

    # A program's own process group outlives our training, and ours can follow its end.
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    call(sentilare.pretrain, data="corpus", base=base, max_steps=2, batch_size=8, out="first")
    dist.barrier()
    dist.destroy_process_group()
    call(sentilare.pretrain, data="corpus", base=base, max_steps=2, batch_size=8, out="second")
    assert largest_difference("first", "second") == 0


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A test runner may ignore it.
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    session(sys.argv[1])
