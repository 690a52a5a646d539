"""The one training loop. Of a model it needs only `model(batch).loss`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from sentilare.errors import SentilareError
from sentilare.inference.spec import LOGS
from sentilare.models.backbone import encoder_layers
from sentilare.models.batch import Batch
from sentilare.models.knowledge_model import KnowledgeModel
from sentilare.stored.writer import ModelWriter
from sentilare_training.config import TrainingConfig
from sentilare_training.data.batches import prefetched
from sentilare_training.engine.checkpoints import Best, Checkpoint, Checkpoints
from sentilare_training.engine.deepspeed_engine import Engine
from sentilare_training.engine.meter import Meter
from sentilare_training.engine.plan import EnginePlan
from sentilare_training.engine.preflight import check_compiler, check_disk
from sentilare_training.engine.ranks import Ranks
from sentilare_training.engine.run_folder import claimed
from sentilare_training.engine.run_log import RunLog
from sentilare_training.engine.stopping import Stopped, stop_requests

logger = logging.getLogger(__name__)

MAX_BAD_STEPS = 10


@dataclass(frozen=True, kw_only=True)
class LoopState:
    """The parts of a run in progress, which its evaluations may use."""

    config: TrainingConfig
    steps: int
    resumed_from: int
    engine: Engine
    log: RunLog
    checkpoints: Checkpoints
    best: Best


@dataclass(frozen=True, kw_only=True)
class Objective:
    """The model, batches and evaluation that pretraining or fine-tuning gives the loop."""

    model: KnowledgeModel
    plan: EnginePlan
    identity: dict[str, Any]
    """The data and settings, beyond the plan's, that a resumed run must share."""
    batches: Callable[[int], list[Batch]]
    """This rank's micro-batches for a step."""
    evaluate: Callable[[LoopState, int], None]
    eval_every: int
    writer: ModelWriter
    keeps_best: bool = False
    """Whether `evaluate` keeps the best weights, to export in place of the last."""
    export: Callable[[dict[str, Tensor], Best], None]
    """Writes the model from its weights, on the first rank."""


def train(objective: Objective, config: TrainingConfig, ranks: Ranks) -> LoopState:
    """Train from the last checkpoint in --out, or from the start, and write the model."""
    steps = objective.plan.hyperparameters.steps
    identity = {**objective.identity, **vars(objective.plan.hyperparameters)}
    check_compiler(config)
    with claimed(config, identity, ranks) as (checkpoints, checkpoint):
        first = checkpoint.step if checkpoint else 0
        ranks.on_first(
            lambda: check_disk(
                config,
                objective.model,
                checkpoints,
                steps_left=steps - first,
                keeps_best=objective.keeps_best,
                model_extras=objective.writer.prepare(),
            )
        )
        _describe(objective.plan, ranks, checkpoint)
        run = LoopState(
            config=config,
            steps=steps,
            resumed_from=first,
            engine=_start_engine(objective, config, ranks, checkpoint),
            log=RunLog(config.out / LOGS if ranks.is_first else None, first, steps),
            checkpoints=checkpoints,
            best=checkpoint.best if checkpoint else Best(),
        )
        with closing(run.engine), closing(run.log), stop_requests() as asked_to_stop:
            ranks.any(False)  # Set-up is over only once it is over everywhere.
            ranks.watchdog.set_up = False
            with _failures_explained(objective.plan, checkpoints):
                _take_steps(run, objective, asked_to_stop)
            weights = run.best.weights if objective.keeps_best else run.engine.weights()
            ranks.on_first(lambda: objective.export(weights, run.best))
            ranks.on_first(run.log.draw)
            if ranks.any(asked_to_stop()):  # Too late for this run, but not for the next.
                raise Stopped
    return run


@contextmanager
def _failures_explained(plan: EnginePlan, checkpoints: Checkpoints) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise SentilareError(
            f"The GPU ran out of memory. Lower --micro-batch-size from {plan.micro_batch_size}, "
            "add --activation-checkpointing, or use --ds-config zero2-offload."
        ) from error
    except FloatingPointError as error:
        raise SentilareError(
            f"Training diverged: {error}. Checkpoints from before are kept in "
            f"{checkpoints.folder}.\nTry a lower --learning-rate, or bf16."
        ) from error


def _take_steps(run: LoopState, objective: Objective, asked_to_stop: Callable[[], bool]) -> None:
    engine, config, ranks = run.engine, run.config, run.engine.ranks
    todo = prefetched(
        objective.batches, range(run.resumed_from, run.steps), pin=ranks.device.type == "cuda"
    )
    if not run.resumed_from:
        _evaluate(run, objective, 0)
    meter = Meter(ranks)
    for step, batches in todo:
        engine.begin_step(step)
        for batch in batches:
            output = engine.model(engine.to_device(batch))
            engine.learn(output.loss)
            meter.add(step, batch, output)

        done = step + 1
        ranks.watchdog.expects_progress = True  # The first step may have had to compile.
        stop = ranks.any(asked_to_stop()) and done < run.steps
        evaluate = done % objective.eval_every == 0 or done == run.steps
        save = done % config.save_every == 0 or done == run.steps or stop
        if not (evaluate or save or done % config.log_every == 0):
            continue
        _report(run, meter, done)
        if evaluate:
            _evaluate(run, objective, done)
        if save and (not meter.bad_steps or done == run.steps):
            _save(run, done)
        if stop:
            logger.info("Stopped at step %d. Run the same command to continue.", done)
            raise Stopped
        meter.restart()


def _report(run: LoopState, meter: Meter, done: int) -> None:
    figures = {**meter.read(), "learning_rate": run.engine.learning_rate}
    if scale := run.engine.loss_scale:
        figures["loss_scale"] = scale
    run.log.add(done, "train", figures, f"  ({meter.time_for(run.steps - done)} left)")
    # At the end there are no further steps in which it could recover.
    if meter.bad_steps >= (MAX_BAD_STEPS if done < run.steps else min(2, run.steps)):
        raise FloatingPointError(
            f"the loss has not been finite since step {done - meter.bad_steps}"
        )


def _evaluate(run: LoopState, objective: Objective, done: int) -> None:
    run.engine.model.eval()
    with torch.no_grad():
        objective.evaluate(run, done)
    run.engine.model.train()


def _save(run: LoopState, done: int) -> None:
    ranks, state = run.engine.ranks, run.engine.state()
    tensors = (*state.weights.values(), *state.moments.values())
    if ranks.any(not all(tensor.isfinite().all() for tensor in tensors)):
        raise FloatingPointError(f"the weights are not finite at step {done}")
    # The launcher kills every rank once one has ended, so all wait for the save.
    ranks.on_first(lambda: run.checkpoints.save(Checkpoint(step=done, engine=state, best=run.best)))


def _start_engine(
    objective: Objective, config: TrainingConfig, ranks: Ranks, checkpoint: Checkpoint | None
) -> Engine:
    model = objective.model.train()
    if config.activation_checkpointing:
        if not model.transformer.supports_gradient_checkpointing:
            raise SentilareError(f"{config.base} does not support --activation-checkpointing.")
        model.transformer.activation_checkpointing_enable({"use_reentrant": False})
    if config.compile:
        for layer in encoder_layers(model.transformer):
            layer.compile(dynamic=True)  # Every batch has another number of tokens.
    if checkpoint:
        model.load_weights(checkpoint.engine.weights)
    engine = Engine(model, objective.plan, ranks)
    if checkpoint:
        engine.restore(checkpoint.engine, objective.batches(0)[0])
        checkpoint.engine.weights.clear()
        checkpoint.engine.moments.clear()
    return engine


def _describe(plan: EnginePlan, ranks: Ranks, checkpoint: Checkpoint | None) -> None:
    settings = plan.hyperparameters
    logger.info(
        "Training in %s on %d %s rank(s) with ZeRO stage %d: %d steps of %d examples, "
        "in %d micro-batch(es) a rank.",
        settings.precision,
        ranks.count,
        "GPU" if ranks.device.type == "cuda" else "CPU",
        plan.deepspeed.get("zero_optimization", {}).get("stage", 0),
        settings.steps,
        settings.batch_size,
        plan.accumulation,
    )
    if checkpoint:
        logger.info("Continuing from step %d.", checkpoint.step)
