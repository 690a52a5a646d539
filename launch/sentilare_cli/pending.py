"""`finetune` and `predict`, until their packages offer each as one function."""

from dataclasses import asdict

from sentilare.commands import PredictConfig
from sentilare.records import Result
from sentilare_eval.commands import EvaluateResult
from sentilare_training.config import FinetuneConfig


def finetune(config: FinetuneConfig) -> Result:
    from sentilare_training.data.reading import read_data
    from sentilare_training.finetune_aspects import finetune_aspects

    if config.task != "aspects":
        data = read_data(config)
        from sentilare_training.finetune import finetune

        return EvaluateResult(scores=asdict(finetune(config, data)))
    tasks = {task: asdict(result) for task, result in finetune_aspects(config).items()}
    totals = {name: sum(r[name] for r in tasks.values()) for name in ("steps", "resumed_from_step")}
    return EvaluateResult(scores={**totals, "tasks": tasks})


def predict(config: PredictConfig) -> None:
    from sentilare.readers.examples import stream_examples
    from sentilare.readers.rows import read_ahead
    from sentilare.stored.header import read_header

    task = read_header(config.model)[0].task
    rows = read_ahead(stream_examples(config.file, task, config.reading)) if task else ()
    from sentilare.inference.predictor import Predictor
    from sentilare_cli.prediction_lines import print_predictions

    print_predictions(Predictor(config.model, int8=config.int8), rows)
