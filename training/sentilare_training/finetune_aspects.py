"""`sentilare finetune --task aspects`: the chain of models that `analyze` takes, in one call."""

import logging
from dataclasses import replace
from typing import Any

from sentilare.errors import SentilareError
from sentilare.readers.examples import tasks_in
from sentilare.tasks import POLARITY_TASKS, TASKS
from sentilare_training.config import FinetuneConfig
from sentilare_training.finetune import FinetuneResult, finetune
from sentilare_training.presets import FINETUNING

logger = logging.getLogger(__name__)


def finetune_aspects(config: FinetuneConfig) -> dict[str, FinetuneResult]:
    """Every task that the training file has labels for, each in a subfolder of its name."""
    (path,) = config.train_files
    found = tasks_in(path, config)
    if not set(found) - {"sentiment"}:
        raise SentilareError(f"{path} has no labelled aspect terms or categories.")
    results: dict[str, FinetuneResult] = {}
    shared_presets = {preset for name in found for preset in FINETUNING[name]}
    for name in (name for name in TASKS if name in found):
        logger.info("Task %d of %d: %s.", len(results) + 1, len(found), name)
        model = config.model if name in POLARITY_TASKS else "sentilare"
        changes: dict[str, Any] = {"task": name, "model": model, "out": config.out / name}
        changes |= {field: getattr(FinetuneConfig, field) for field in config.ignored(name, model)}
        if config.preset in shared_presets - FINETUNING[name].keys():
            changes["preset"] = None
        results[name] = finetune(replace(config, **changes))
    return results
