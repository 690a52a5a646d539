"""The results of `finetune --task aspects` by task."""

from sentilare_training.config import FinetuneConfig
from sentilare_training.finetune import FinetuneResult, finetune


def finetune_aspects(config: FinetuneConfig) -> dict[str, FinetuneResult]:
    return finetune(config).tasks
