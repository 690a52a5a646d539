"""`sentilare finetune --task aspects`: the chain of models that `analyze` takes, in one call."""

import logging
from typing import TYPE_CHECKING, Any

from sentilare.errors import SentilareError
from sentilare.flags import reconfigure
from sentilare.readers.examples import tasks_in
from sentilare.tasks import POLARITY_TASKS, TASKS
from sentilare_training.config import FinetuneConfig
from sentilare_training.data.reading import read_data
from sentilare_training.presets import FINETUNING

if TYPE_CHECKING:
    from sentilare_training.finetune import FinetuneResult

logger = logging.getLogger(__name__)


def finetune_aspects(config: FinetuneConfig) -> dict[str, "FinetuneResult"]:
    """Every task that the training file has labels for, each in a subfolder of its name."""
    (path,) = config.train_files
    found = tasks_in(path, config.reading)
    if not set(found) - {"sentiment"}:
        raise SentilareError(f"{path} has no labelled aspect terms or categories.")
    runs = {}
    shared_presets = {preset for name in found for preset in FINETUNING[name]}
    for name in (name for name in TASKS if name in found):
        model = config.model if name in POLARITY_TASKS else "sentilare"
        changes: dict[str, Any] = {"task": name, "model": model, "out": config.training.out / name}
        changes |= {field: getattr(FinetuneConfig, field) for field in config.ignored(name, model)}
        if config.preset in shared_presets - FINETUNING[name].keys():
            changes["preset"] = None
        run = reconfigure(config, **changes)
        runs[name] = run, read_data(run)

    # Only now, so that a mistake in any task's labels shows without waiting for torch.
    from sentilare_training.finetune import finetune

    results = {}
    for number, name in enumerate(runs, 1):
        logger.info("Task %d of %d: %s.", number, len(runs), name)
        results[name] = finetune(*runs[name])
    return results
