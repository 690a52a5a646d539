"""The folder of a run: who may use it, and what it is resumed from."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from sentilare.errors import SentilareError
from sentilare.files import parse_header
from sentilare.inference.spec import CHECKPOINTS, HEADER
from sentilare.knowledge.identity import DEFAULT_VERSION, Identity, Version
from sentilare.stored.output import OwnedFolder, claim
from sentilare_training.config import TrainingConfig
from sentilare_training.engine.checkpoints import Best, Checkpoint, Checkpoints
from sentilare_training.engine.deepspeed_engine import EngineState
from sentilare_training.engine.ranks import Ranks

FORMAT, VERSION = "sentilare run", 1
_RECORD = "run.json"


@contextmanager
def claimed(
    config: TrainingConfig, identity: dict[str, Any], ranks: Ranks
) -> Iterator[tuple[Checkpoints, Checkpoint | None]]:
    """`identity` is everything that decides the run's result, by the names that users know."""
    _check_ranks_agree(ranks.gather(identity))
    checkpoints = Checkpoints(config.out / CHECKPOINTS, config.keep)
    with ExitStack() as stack:
        newest: list[Checkpoint] = []

        def take_folder() -> bool:
            names = [f"{CHECKPOINTS}/{_RECORD}", *checkpoints.names_to_keep_free()]
            folder = stack.enter_context(claim(config.out, names))
            _check_same_run(config, json.loads(json.dumps(identity)), checkpoints, folder)
            newest.extend(filter(None, [checkpoints.newest()]))
            return bool(newest)

        resumes = ranks.on_first(take_folder)
        yield checkpoints, _shared(newest.pop() if newest else None, ranks) if resumes else None


def annotator_version(config: TrainingConfig) -> Version:
    """A run that is being continued keeps the annotator that it began with."""
    record = config.out / CHECKPOINTS / _RECORD
    if config.restart or not record.exists() or not Checkpoints(record.parent, 1).count():
        return DEFAULT_VERSION
    before = parse_header(record.read_bytes(), record, FORMAT, VERSION)["identity"]
    return Identity(**before["annotator"]).version


def _shared(checkpoint: Checkpoint | None, ranks: Ranks) -> Checkpoint:
    """Only the first rank has one to give. The best weights stay there."""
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
    out, record = config.out, checkpoints.folder / _RECORD
    if out.resolve() == Path(config.base).resolve():
        raise SentilareError(f"--out would overwrite --base {config.base}. Choose another folder.")
    has_model = (out / HEADER).exists() or (out / "config.json").exists()
    cure = "Choose another --out, or add --restart to discard it."
    if config.restart:
        checkpoints.clear()
        folder.remove(HEADER)
    elif checkpoints.count() and record.exists():
        before = parse_header(record.read_bytes(), record, FORMAT, VERSION)["identity"]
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
    content = json.dumps({"format": FORMAT, "version": VERSION, "identity": identity}, indent=2)
    folder.write(f"{CHECKPOINTS}/{_RECORD}", content.encode(), editable=False)
