"""`sentilare pretrain`: label-aware masked-LM training on a corpus."""

import logging
from dataclasses import asdict, dataclass

import numpy as np
import torch
from transformers import PreTrainedTokenizerBase

from sentilare.corpus import Corpus
from sentilare.errors import SentilareError
from sentilare.knowledge.annotator import Annotator
from sentilare.models import backbone
from sentilare.models.batch import Batch
from sentilare.models.spec import ModelSpec
from sentilare.models.subwords import Template
from sentilare.stored.folder import ModelSource, ModelWriter
from sentilare.stored.loading import load_pretraining_model, pooler_weights
from sentilare_training.config import PretrainConfig
from sentilare_training.data.batches import global_batch, rank_shares
from sentilare_training.data.passages import Passages, find_passages, token_counts
from sentilare_training.data.token_store import TokenStore
from sentilare_training.engine.plan import DeepSpeedConfig
from sentilare_training.engine.ranks import Ranks, training_ranks
from sentilare_training.loop import LoopState, Objective, train
from sentilare_training.objectives.held_out import HeldOut
from sentilare_training.objectives.masking import Masker
from sentilare_training.presets import PRETRAINING, Variant, pretraining_variant

logger = logging.getLogger(__name__)

_SHOWN_RATINGS = ("right_rating", "wrong_rating")


@dataclass(frozen=True, kw_only=True)
class PretrainResult:
    steps: int
    resumed_from_step: int
    share_of_text_cut: float
    held_out_before: dict[str, float]
    held_out: dict[str, float]
    majority_rating_accuracy: float | None
    """The baseline of the held-out `rating_accuracy`."""
    word_loss_given: dict[str, float]
    """On the held-out reviews, with the right rating and with a wrong one. Early fusion works
    if the first is lower."""


def pretrain(config: PretrainConfig) -> PretrainResult:
    with training_ranks(config) as ranks:
        job = Pretraining(config, ranks)
        run = train(job.objective(), config, ranks)
    held_out = run.log.figures("held_out") or [{}]
    return PretrainResult(
        steps=run.steps,
        resumed_from_step=run.resumed_from,
        share_of_text_cut=job.passages.tokens_cut / job.passages.tokens,
        held_out_before=held_out[0],
        held_out=held_out[-1],
        majority_rating_accuracy=job.held_out.majority_accuracy(),
        word_loss_given={
            split: figures["word_loss"]
            for split in _SHOWN_RATINGS
            for figures in run.log.figures(split)
        },
    )


class Pretraining:
    def __init__(self, config: PretrainConfig, ranks: Ranks) -> None:
        self.config, self.ranks = config, ranks
        deepspeed = DeepSpeedConfig(config.ds_config, ranks.device.type == "cuda")
        variant = pretraining_variant(config)
        self.corpus, self.source = Corpus(config.data), ModelSource.of_base(config.base)
        self.annotator = _annotator(self.corpus, self.source, variant)
        length = self.source.checked_length(config.max_length, PRETRAINING.max_length)
        self.tokenizer = backbone.load_tokenizer(config.base)
        subwords = backbone.subwords_of(self.tokenizer, self.source.spec.spaced_words)

        self.store = TokenStore(self.corpus, subwords)
        rows = self.corpus.rows
        held_out = min(2000, rows // 20) if config.held_out is None else config.held_out
        room = length - subwords.template.overhead(pair=False)
        self.passages = find_passages(self.store, room, config.long == "windows", held_out / rows)
        _report_passages(self.passages, config, rows, length)

        ratings = self.passages.ratings if variant.rating else ()
        self.spec = ModelSpec(
            annotator=self.annotator.identity,
            variant=config.variant,
            pos=variant.pos,
            polarity=variant.polarity,
            ratings=self.source.spec.ratings if _within(ratings, self.source) else ratings,
            spaced_words=self.source.spec.spaced_words,
            max_length=length,
        )
        self.masker = _masker(self.tokenizer, subwords.template, self.spec, variant, config)
        self.plan = deepspeed.plan(config, PRETRAINING, len(self.passages.train), ranks.count)
        self.held_out = HeldOut(
            codes=self.store.codes,
            passages=self.passages.held_out,
            masker=self.masker,
            micro_batch_size=self.plan.micro_batch_size,
        )
        self.writer = ModelWriter(config.out, self.tokenizer, self.annotator)
        self.pooler = pooler_weights(self.source)
        torch.manual_seed(config.seed)
        self.model = load_pretraining_model(self.source, self.spec, _targets(variant))
        if self.model.word_head_is_new:
            logger.warning(
                "%s has no masked-LM head. A new one starts from the corpus's word frequencies, "
                "and a short run may gain less than on a backbone that has one.",
                config.base,
            )
            counts = token_counts(self.store, self.passages.train)
            self.model.start_word_head(torch.from_numpy(counts))

    def objective(self) -> Objective:
        masker = self.masker
        identity = {
            "data": self.corpus.digest,
            "base": self.source.fingerprint(),
            "annotator": asdict(self.corpus.identity),
            "variant": self.config.variant,
            "max_length": self.spec.max_length,
            "long": self.config.long,
            "held_out": len(self.passages.held_out),
            **{name: vars(masker)[name] for name in ("early_fusion", "mask_polar", "mask_other")},
        }
        return Objective(
            model=self.model,
            plan=self.plan,
            identity=identity,
            batches=self.batches,
            evaluate=self.evaluate,
            eval_every=self.config.eval_every or 1000,
            writer=self.writer,
            export=lambda weights, _: self.writer.write(self.model, weights | self.pooler),
        )

    def batches(self, step: int) -> list[Batch]:
        settings, passages = self.plan.hyperparameters, self.passages.train
        chosen = passages[global_batch(step, len(passages), settings.batch_size, settings.seed)]
        random = np.random.default_rng([settings.seed, 1, step])
        masked = self.masker.mask(self.store.codes, chosen, random)
        shares = rank_shares(
            masked.lengths, self.ranks.index, self.ranks.count, self.plan.accumulation
        )
        return [masked.micro_batch(share) for share in shares]

    def evaluate(self, run: LoopState, step: int) -> None:
        if not len(self.passages.held_out):
            return
        predicts = "rating" in self.model.heads
        run.log.add(step, "held_out", self.held_out.figures(run.engine, show_rating=not predicts))
        if step == run.steps and self.masker.early_fusion and len(self.spec.ratings) > 1:
            cases = (self.held_out, self.held_out.with_wrong_ratings())
            for split, case in zip(_SHOWN_RATINGS, cases, strict=True):
                loss = case.figures(run.engine, show_rating=True)["word_loss"]
                run.log.add(step, split, {"word_loss": loss})


def _annotator(corpus: Corpus, source: ModelSource, variant: Variant) -> Annotator:
    if not (variant.pos or variant.polarity):
        return Annotator(attention="prior")  # It only has to find the words.
    if (source.spec.pos or source.spec.polarity) and source.spec.annotator != corpus.identity:
        raise SentilareError(
            f"{source.name} and {corpus.location} were annotated differently: "
            f"{source.spec.annotator.differences(corpus.identity)}. "
            "Run prep with the model's settings."
        )
    return corpus.annotator()


def _within(ratings: tuple[float, ...], source: ModelSource) -> bool:
    return bool(ratings) and set(ratings) <= set(source.spec.ratings)


def _targets(variant: Variant) -> set[str]:
    if not variant.rating:
        return set()
    return {"pos", "polarity", "rating"} if variant.early_fusion < 1 else {"pos", "polarity"}


def _masker(
    tokenizer: PreTrainedTokenizerBase,
    template: Template,
    spec: ModelSpec,
    variant: Variant,
    config: PretrainConfig,
) -> Masker:
    return Masker(
        template=template,
        mask_id=tokenizer.mask_token_id,
        ordinary_ids=np.setdiff1d(np.arange(len(tokenizer)), tokenizer.all_special_ids),
        ratings=spec.ratings,
        early_fusion=variant.early_fusion,
        mask_polar=config.mask_other if variant.mask_polar is None else variant.mask_polar,
        mask_other=config.mask_other,
    )


def _report_passages(passages: Passages, config: PretrainConfig, rows: int, length: int) -> None:
    if not len(passages.train):
        raise SentilareError(f"{config.data} leaves nothing to train on. Lower --held-out.")
    logger.info(
        "%s examples to train on and %s held out. Ratings: %s.",
        f"{len(passages.train):,}",
        f"{len(passages.held_out):,}",
        ", ".join(f"{rating:g}" for rating in passages.ratings) or "none",
    )
    if passages.tokens_cut:
        logger.info(
            "The limit of %d tokens cuts %.1f%% of the text, in %.1f%% of the reviews. "
            "--long windows trains on all of it.",
            length,
            100 * passages.tokens_cut / passages.tokens,
            100 * passages.long_rows / rows,
        )
