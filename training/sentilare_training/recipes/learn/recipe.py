"""Which stages `learn` takes, and for how long, given what the reviews and labels allow."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import sentilare
from sentilare.devices import use_gpu
from sentilare.models.backbone import load_config
from sentilare.ratings import Scale
from sentilare.readers.options import LabelOptions
from sentilare.readers.reviews import ReviewStream
from sentilare.records import Review
from sentilare_cli.corpus_commands import Prep
from sentilare_cli.training_commands import Finetune, Pretrain
from sentilare_training.data.clause_pools import (
    NEGATIVE,
    POSITIVE,
    NothingToSplice,
    rating_polarity,
)
from sentilare_training.recipes.distill import Distill
from sentilare_training.recipes.learn import trust
from sentilare_training.recipes.learn.labels import BUILT_IN, OWN_LABELS, Row, hold_out, read_files
from sentilare_training.recipes.learn.stages import Stages
from sentilare_training.recipes.revision import NothingClear
from sentilare_training.recipes.sampling import sample_reviews
from sentilare_training.reproduce.bases import Resource

if TYPE_CHECKING:
    from sentilare_training.recipes.learn.command import Learn

# At --effort 1.
_REVIEWS, _SPLICED_STEPS, _BUILT_IN_STEPS = 50_000, 600, 800
_SELF_LABELLED_WORDS, _SELF_TRAINING_STEPS = 250_000, 400
_DISTILLED_WORDS, _LABELLED_SENTENCES_SEEN = 150_000, 12_000

_HELD_OUT_REVIEWS, _HELD_OUT_SENTENCES = 400, 200
_FEWEST_A_SIDE, _WORDS_A_SPLICED_STEP = 50, 400
_FEWEST_WORDS_TO_REVISE = 20_000
_FEWEST_STEPS, _MOST_EPOCHS = 20, 4
_FEWEST_TO_SCORE, _ENOUGH_TO_SPARE = 20, 2000
_AT_THE_END = ("--eval-every", 1_000_000)  # No stage chooses among its steps.


class Course:
    def __init__(self, options: "Learn", stream: ReviewStream, labels: list[list[Row]]) -> None:
        self._options, self._labels = options, labels
        bases = list(filter(None, (options.base, options.teacher_base)))
        for base in bases:
            load_config(base)
        self._stages = Stages(options.out, {base: Resource.of(base).identity for base in bases})
        self._sample = sample_reviews(stream, max(1000, self._scaled(_REVIEWS)))
        reviews = self._sample.reviews
        held_out = min(_HELD_OUT_REVIEWS, ceil(len(reviews) / 5))
        self._held_out, self._reviews = reviews[:held_out], reviews[held_out:]
        self._words = sum(len(one.text.split()) for one in self._reviews)
        self._ratings = tuple(sorted({one.rating for one in reviews if one.rating is not None}))
        self._training: tuple[object, ...] = ("--save-every", 100, "--log-every", 100)
        self._training += ("--ds-config", options.ds_config) if options.ds_config else ()
        self._learned_from_reviews = False

    def take(self) -> dict[str, Any]:
        stages, options = self._stages, self._options
        with stages.claimed():
            (built_in,) = read_files([str(BUILT_IN)], LabelOptions())
            self._dev = stages.write("built-in-dev", built_in[:_HELD_OUT_SENTENCES])
            self._built_in = built_in[_HELD_OUT_SENTENCES:]
            model = self._from_own_labels(self._from_stars_and_built_in(options.base, ""))
            if options.teacher_base:
                model = self._distil(model, options.teacher_base)
            model, scores = self._from_labels(model) if self._labels else (model, None)
            stages.publish(model)
        return self._summary(scores)

    def _from_stars_and_built_in(self, base: str, whose: str) -> Path:
        spliced = self._from_stars(base, whose)
        train = self._stages.write("built-in", self._built_in)
        steps = max(_FEWEST_STEPS, min(_BUILT_IN_STEPS, self._scaled(_BUILT_IN_STEPS)))
        title = "Learning what an aspect is, from the built-in sentences"
        return self._finetune(
            f"{whose}built-in", title, spliced or base, [train], self._dev, "--max-steps", steps
        )

    def _from_stars(self, base: str, whose: str) -> Path | None:
        name = f"{whose}spliced"
        if len(self._ratings) < 2:
            self._stages.skip(name, "the reviews have no ratings that differ")
            return None
        rated = [one for one in self._reviews if one.rating is not None]
        polarity = rating_polarity(np.array([one.rating for one in rated]), self._ratings)
        lengths = np.array([len(one.text.split()) for one in rated])
        low, high = lengths[polarity == NEGATIVE], lengths[polarity == POSITIVE]
        if min(len(low), len(high)) < _FEWEST_A_SIDE:
            cause = f"it needs {_FEWEST_A_SIDE} low and {_FEWEST_A_SIDE} top ratings to train on"
            self._stages.skip(name, f"{cause}, and has {len(low):,} and {len(high):,}")
            return None
        # Tags are all that splicing needs of prep, so the sense attention would be wasted.
        flags = (self._write_reviews("rated", rated), "--attention", "prior")
        corpus = self._stages.run("corpus", "Tagging the reviews' words", Prep, *flags)
        enough = int(min(low.sum(), high.sum())) // _WORDS_A_SPLICED_STEP
        steps = max(_FEWEST_STEPS, min(self._scaled(_SPLICED_STEPS), enough))
        try:
            model = self._stages.run(
                *(name, "Learning praise and blame from the stars", Pretrain),
                *("--variant", "spliced", "--data", corpus, "--base", base),
                *("--max-steps", steps, *self._training),
            )
        except NothingToSplice:
            self._stages.skip(name, "too few clauses clearly agree with their review's stars")
            return None
        self._learned_from_reviews = True
        return model

    def _from_own_labels(self, model: Path) -> Path:
        name = "self-trained"
        if self._words < _FEWEST_WORDS_TO_REVISE:
            cause = f"it needs {_FEWEST_WORDS_TO_REVISE:,} words to train on"
            self._stages.skip(name, f"{cause}, and has {self._words:,}")
            return model
        steps = max(_FEWEST_STEPS, self._scaled(_SELF_TRAINING_STEPS))
        try:
            return self._from_teacher(
                *(name, "Learning your reviews' own terms", model, model, _SELF_LABELLED_WORDS),
                *("--labels", self._stages.write("built-in", self._built_in), "--revise"),
                *("--max-steps", steps, *(() if use_gpu() else ("--int8",))),
            )
        except NothingClear:
            self._stages.skip(name, "the model is sure of no sentence")
            return model

    def _distil(self, student: Path, base: str) -> Path:
        teacher = self._from_stars_and_built_in(base, "teacher-")
        if self._labels:
            teacher, _ = self._trial(teacher, "teacher-labels")
        title = "Learning what the teacher says of your reviews"
        # The user's labels have already told the teacher what the domain's terms are.
        revises = not self._labels and self._words >= _FEWEST_WORDS_TO_REVISE
        flags = ("--epochs", 2, *["--revise"] * revises)
        return self._from_teacher("distilled", title, teacher, student, _DISTILLED_WORDS, *flags)

    def _from_teacher(
        self, name: str, title: str, teacher: Path, student: Path, words: int, *flags: object
    ) -> Path:
        so_far = np.cumsum([len(one.text.split()) for one in self._reviews])
        some = self._reviews[: np.searchsorted(so_far, self._scaled(words)) + 1] or self._held_out
        self._learned_from_reviews = True
        models = ("--teacher", teacher, "--base", student, "--dev", self._dev)
        flags = (self._write_reviews("unlabelled", some), *models, *flags, *_AT_THE_END)
        return self._stages.run(name, title, Distill, *flags, *self._training)

    def _from_labels(self, base: Path) -> tuple[Path, dict[str, Any] | None]:
        """Scarce labels are all trained on in the end, so the scores are those of a trial run."""
        count = sum(map(len, self._labels))
        scores = None
        if count < _FEWEST_TO_SCORE:
            self._stages.skip("trial", f"scores need {_FEWEST_TO_SCORE} labelled sentences")
        else:
            model, held_out = self._trial(base, "trial")
            scores = trust.label_scores(model, held_out) if held_out != self._dev else None
            if count >= _ENOUGH_TO_SPARE:
                return model, scores
        title = "Learning from all your labels"
        return self._tune("labelled", title, base, self._labels, self._dev), scores

    def _trial(self, base: Path, name: str) -> tuple[Path, Path]:
        """Returns the model, and the file of labels that it has not seen."""
        kept, held_out = hold_out(self._labels, _HELD_OUT_SENTENCES)
        dev = self._stages.write(f"{OWN_LABELS}-held-out", held_out) if held_out else self._dev
        title = f"Learning from your labels, less {len(held_out):,} to score it on"
        return self._tune(name, title, base, kept, dev), dev

    def _tune(self, name: str, title: str, base: Path, files: list[list[Row]], dev: Path) -> Path:
        count = sum(map(len, files))
        # These keep the heads and classes that the user's files may lack.
        reminders = self._built_in[: min(max(count // 2, 100), 500)]
        train = [self._stages.write(OWN_LABELS, rows) for rows in files if rows]
        train.append(self._stages.write("reminders", reminders))
        epochs = self._scaled(_LABELLED_SENTENCES_SEEN) // (count + len(reminders))
        epochs = min(_MOST_EPOCHS, max(1, epochs))
        return self._finetune(name, title, base, train, dev, "--epochs", epochs)

    def _finetune(
        self, name: str, title: str, base: Path | str, train: list[Path], dev: Path, *length: object
    ) -> Path:
        data = ("--task", "joint", "--train", *train, "--dev", dev)
        settings = ("--base", base, *length, *_AT_THE_END, *self._training)
        return self._stages.run(name, title, Finetune, *data, *settings)

    def _write_reviews(self, name: str, reviews: Sequence[Review]) -> Path:
        return self._stages.write(name, ({"text": r.text, "rating": r.rating} for r in reviews))

    def _scaled(self, amount: int) -> int:
        return round(amount * self._options.effort)

    def _summary(self, scores: dict[str, Any] | None) -> dict[str, Any]:
        sample, stages = self._sample, self._stages
        unseen = (
            self._held_out if self._learned_from_reviews else sample.reviews[:_HELD_OUT_REVIEWS]
        )
        analyses = list(sentilare.analyze(unseen, self._options.out))
        agreement = None
        if len(self._ratings) > 1:
            scale = Scale.spanning(self._ratings[0], self._ratings[-1])
            agreement = trust.star_agreement(analyses, scale)
        return {
            "model": str(self._options.out),
            "reviews": {
                "rows": sample.rows,
                "unusable": sample.unusable,
                "distinct": sample.distinct,
                "sampled": len(sample.reviews),
                "held_out": len(unseen),
            },
            "stages": dict.fromkeys(stages.reused, "reused")
            | dict.fromkeys(stages.ran, "done")
            | {name: f"skipped: {cause}" for name, cause in stages.skipped.items()},
            "held_out_stars": agreement,
            "held_out_labels": scores,
            "commonest_terms": trust.commonest_terms(analyses),
        }
