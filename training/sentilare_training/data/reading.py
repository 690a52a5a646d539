"""Reads and checks a run's files. It needs no torch, so a mistake in them shows at once."""

import json
from contextlib import suppress
from dataclasses import asdict, replace

from sentilare.inference.spec import CHECKPOINTS
from sentilare.readers.options import LabelOptions
from sentilare.tasks import JOINT, TERM_TASKS
from sentilare_training.config import FinetuneConfig
from sentilare_training.data.joint_data import JointData
from sentilare_training.data.task_data import TaskData

Data = TaskData | JointData


class _Untrimmed(LabelOptions):
    trims_spans = False


def read_data(config: FinetuneConfig) -> Data:
    if config.task == JOINT:
        return JointData(config)
    data = TaskData(config)
    if config.task in TERM_TASKS and _begun_on_other_data(config, data):
        # Runs once kept the spaces at a gold span's ends, and go on as they began.
        return TaskData(replace(config, reading=_Untrimmed(**asdict(config.reading))))
    return data


def _begun_on_other_data(config: FinetuneConfig, data: TaskData) -> bool:
    record = config.training.out / CHECKPOINTS / "run.json"
    with suppress(OSError, ValueError, KeyError):  # The run itself reports a damaged record.
        stored = json.loads(record.read_bytes())["identity"]
        is_stopped = not config.training.restart and any(record.parent.glob("step-*"))
        return is_stopped and any(stored[name] != value for name, value in data.identity.items())
    return False
