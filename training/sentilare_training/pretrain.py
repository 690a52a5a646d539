"""`sentilare pretrain`: the label-aware masked LM, or spliced supervision, on a corpus."""

from dataclasses import dataclass

from sentilare.records import Result
from sentilare_training.config import PretrainConfig
from sentilare_training.engine.ranks import training_ranks
from sentilare_training.loop import train
from sentilare_training.objectives.masked_lm import SHOWN_RATINGS, MaskedPretraining
from sentilare_training.objectives.spliced import SplicedPretraining
from sentilare_training.presets import pretraining_variant


@dataclass(frozen=True, kw_only=True)
class PretrainResult(Result):
    steps: int
    resumed_from_step: int
    share_of_text_cut: float | None
    """None for spliced supervision, which draws whole clauses."""
    held_out_before: dict[str, float]
    held_out: dict[str, float]
    majority_rating_accuracy: float | None
    """The baseline of the held-out `rating_accuracy`."""
    word_loss_given: dict[str, float]
    """On the held-out reviews, with the right rating and with a wrong one. Early fusion works
    if the first is lower."""


def pretrain(config: PretrainConfig) -> PretrainResult:
    """Pretrain a backbone on a corpus, or go on with the run that is in its folder."""
    kind = SplicedPretraining if pretraining_variant(config).spliced else MaskedPretraining
    with training_ranks(config.training) as ranks:
        job = kind(config, ranks)
        run = train(job.objective(), config.training, ranks)
    held_out = run.log.figures("held_out") or [{}]
    masked = job if isinstance(job, MaskedPretraining) else None
    return PretrainResult(
        steps=run.steps,
        resumed_from_step=run.resumed_from,
        share_of_text_cut=masked.passages.tokens_cut / masked.passages.tokens if masked else None,
        held_out_before=held_out[0],
        held_out=held_out[-1],
        majority_rating_accuracy=masked.held_out.majority_accuracy() if masked else None,
        word_loss_given={
            split: figures["word_loss"]
            for split in SHOWN_RATINGS
            for figures in run.log.figures(split)
        },
    )
