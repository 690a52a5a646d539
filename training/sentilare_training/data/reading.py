"""Reads and checks a run's files. It needs no torch, so a mistake in them shows at once."""

from sentilare.tasks import JOINT
from sentilare_training.config import FinetuneConfig
from sentilare_training.data.joint_data import JointData
from sentilare_training.data.task_data import TaskData

Data = TaskData | JointData


def read_data(config: FinetuneConfig) -> Data:
    return JointData(config) if config.task == JOINT else TaskData(config)
