"""Claims a run's folder, checks that it holds the same run, and finds where to resume."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from sentilare.errors import SentilareError
from sentilare.inference.spec import CHECKPOINTS, HEADER
from sentilare.stored.migrations.runs import lift_best
from sentilare.stored.output import OwnedFolder, claim
from sentilare_training.config import TrainingConfig
from sentilare_training.engine.checkpoints import Best, Checkpoint, Checkpoints
from sentilare_training.engine.deepspeed_engine import EngineState
from sentilare_training.engine.ranks import Ranks
from sentilare_training.engine.run_record import RECORD, RUN, RunRecord, begun_identity


@contextmanager
def claimed(
    config: TrainingConfig, identity: dict[str, Any], ranks: Ranks
) -> Iterator[tuple[Checkpoints, Checkpoint | None]]:
    """Hold a run's folder, and give the checkpoint to go on from. Its `identity` must match."""
    _check_ranks_agree(ranks.gather(identity))
    checkpoints = Checkpoints(config.out / CHECKPOINTS, config.keep)
    with ExitStack() as stack:
        newest: list[Checkpoint] = []

        def take_folder() -> bool:
            names = [RECORD, *checkpoints.names_to_keep_free()]
            folder = stack.enter_context(claim(config.out, names))
            _check_same_run(config, json.loads(json.dumps(identity)), checkpoints, folder)
            if checkpoint := checkpoints.newest():
                checkpoint.best.facts = lift_best(checkpoint.best.facts, identity)
                newest.append(checkpoint)
            return bool(newest)

        resumes = ranks.on_first(take_folder)
        yield checkpoints, _shared(newest.pop() if newest else None, ranks) if resumes else None


def _shared(checkpoint: Checkpoint | None, ranks: Ranks) -> Checkpoint:
    """Send the first rank's checkpoint to all. The best weights stay there."""
    empty = EngineState(weights={}, moments={}, counters={})
    own = checkpoint or Checkpoint(step=0, engine=empty, best=Best())
    step, counters, facts = ranks.on_first(lambda: (own.step, own.engine.counters, own.best.facts))
    weights, moments = map(ranks.tensors_from_first, (own.engine.weights, own.engine.moments))
    return Checkpoint(
        step=step,
        engine=EngineState(weights=weights, moments=moments, counters=counters),
        best=Best(facts=facts, weights=own.best.weights),
    )


def _check_ranks_agree(identities: list[dict[str, Any]]) -> None:
    for rank, identity in enumerate(identities):
        if names := [name for name, value in identity.items() if value != identities[0].get(name)]:
            raise SentilareError(
                f"Rank {rank} differs from rank 0 in: {', '.join(names).replace('_', '-')}. "
                "Give every node the same files."
            )


def _check_same_run(
    config: TrainingConfig, identity: dict[str, Any], checkpoints: Checkpoints, folder: OwnedFolder
) -> None:
    out = config.out
    if out.resolve() == Path(config.base).resolve():
        raise SentilareError(f"--out would overwrite --base {config.base}. Choose another folder.")
    has_model = (out / HEADER).exists() or (out / "config.json").exists()
    cure = "Choose another --out, or add --restart to discard it."
    if config.restart:
        checkpoints.clear()
        folder.remove(HEADER)
    elif before := begun_identity(config):
        changed = [
            f"{name.replace('_', '-')} was {before.get(name)}, and is now {value}"
            for name, value in identity.items()
            if name in before and before[name] != value
        ]
        if changed or before.keys() - identity.keys():
            causes = "; ".join(changed) or "it is of another kind"
            raise SentilareError(f"{out} holds a run that cannot be continued: {causes}.\n{cure}")
    elif has_model or checkpoints.count():
        raise SentilareError(f"{out} already holds a model, with no run to continue. {cure}")
    content = json.dumps(RUN.to_json(RunRecord(identity)), indent=2)
    folder.write(RECORD, content.encode(), editable=False)
