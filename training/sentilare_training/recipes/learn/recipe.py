"""Decides which stages `learn` takes and for how long, by what the reviews and labels allow."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import sentilare
from sentilare.arrays import Array
from sentilare.devices import use_gpu
from sentilare.ratings import Scale, infer_scale
from sentilare.records import Polarity, Review
from sentilare_training.data.clause_pools import NothingToSplice, rating_polarity
from sentilare_training.recipes.learn import trust
from sentilare_training.recipes.learn.command import LearnConfig
from sentilare_training.recipes.learn.labels import OWN_LABELS, built_in_rows, hold_out
from sentilare_training.recipes.learn.stages import StageRunner
from sentilare_training.recipes.revision import NothingClear
from sentilare_training.recipes.sampling import Sample

LabelledRows = list[dict[str, Any]]

STAGES_ON_REVIEWS = ("spliced", "self-trained", "distilled")

# At --effort 1.
_SPLICED_STEPS, _BUILT_IN_STEPS = 600, 800
_SELF_LABELLED_WORDS, _SELF_TRAINING_STEPS = 250_000, 400
_DISTILLED_WORDS, _LABELLED_SENTENCES_SEEN = 150_000, 12_000

_HELD_OUT_SENTENCES = 200
_FEWEST_A_SIDE, _WORDS_A_SPLICED_STEP = 50, 400
_FEWEST_WORDS_TO_REVISE = 20_000
_FEWEST_STEPS, _MOST_EPOCHS = 20, 4
_FEWEST_TO_SCORE, _ENOUGH_TO_SPARE = 20, 2000
_AT_THE_END = 1_000_000  # As --eval-every: no stage chooses among its steps.


@dataclass(frozen=True, kw_only=True)
class LearnRun:
    """Holds the data and settings that every stage of one run of `learn` draws on."""

    config: LearnConfig
    stages: StageRunner
    reviews: list[Review]
    """The reviews that may be trained on."""
    held_out: list[Review]
    scale: Scale | None
    labels: list[LabelledRows]
    """The user's labelled sentences, file by file."""
    built_in: LabelledRows
    built_in_dev: Path

    @property
    def words(self) -> int:
        return int(_lengths(self.reviews).sum())

    @property
    def training_keywords(self) -> dict[str, object]:
        return {"save_every": 100, "log_every": 100, "ds_config": self.config.ds_config}


def train_model(
    config: LearnConfig,
    stages: StageRunner,
    sample: Sample,
    held_out: int,
    labels: list[LabelledRows],
) -> tuple[Path, dict[str, Any] | None]:
    """Take every stage that the data allows, each from the model of the one before.

    Return the last model, and its scores on the user's labels. No stage sees the first `held_out`
    reviews of the sample, unless it has no others.
    """
    built_in = built_in_rows(labels)
    run = LearnRun(
        config=config,
        stages=stages,
        reviews=sample.reviews[held_out:],
        held_out=sample.reviews[:held_out],
        scale=sample.scale,
        labels=labels,
        built_in=built_in[_HELD_OUT_SENTENCES:],
        built_in_dev=stages.write("built-in-dev", built_in[:_HELD_OUT_SENTENCES]),
    )
    model = _self_train(run, _train_on_stars_and_built_in(run, config.base, ""))
    if config.teacher_base:
        model = _distil_large_teacher(run, model, config.teacher_base)
    return _train_on_labels(run, model) if labels else (model, None)


def _train_on_stars_and_built_in(run: LearnRun, base: str, prefix: str) -> Path:
    return _finetune(
        run,
        f"{prefix}built-in",
        "Learning what an aspect is, from the built-in sentences",
        base=_train_on_stars(run, base, f"{prefix}spliced") or base,
        train=[run.stages.write("built-in", run.built_in)],
        dev=run.built_in_dev,
        max_steps=max(_FEWEST_STEPS, min(_BUILT_IN_STEPS, run.config.scaled(_BUILT_IN_STEPS))),
    )


def _train_on_stars(run: LearnRun, base: str, name: str) -> Path | None:
    if not run.scale or len({review.rating for review in run.reviews + run.held_out} - {None}) < 2:
        run.stages.skip(name, "the reviews have no ratings that differ")
        return None
    rated = [review for review in run.reviews if review.rating is not None]
    polarity = rating_polarity(np.array([review.rating for review in rated]), run.scale)
    low, high = (_lengths(rated)[polarity == end] for end in (Polarity.NEGATIVE, Polarity.POSITIVE))
    if min(len(low), len(high)) < _FEWEST_A_SIDE:
        cause = f"it needs {_FEWEST_A_SIDE} low and {_FEWEST_A_SIDE} top ratings to train on"
        run.stages.skip(name, f"{cause}, and has {len(low):,} and {len(high):,}")
        return None
    corpus = run.stages.run(
        "corpus",
        "Tagging the reviews' words",
        sentilare.prepare,
        _write_reviews(run, "rated", rated),
        attention="prior",  # Splicing needs only the tags, so the sense attention would be wasted.
        rating_scale=_scale_to_state(run, rated),
    )
    enough = int(min(low.sum(), high.sum())) // _WORDS_A_SPLICED_STEP
    try:
        return run.stages.run(
            name,
            "Learning praise and blame from the stars",
            sentilare.pretrain,
            variant="spliced",
            data=corpus,
            base=base,
            max_steps=max(_FEWEST_STEPS, min(run.config.scaled(_SPLICED_STEPS), enough)),
            **run.training_keywords,
        )
    except NothingToSplice:
        run.stages.skip(name, "too few clauses clearly agree with their review's stars")
        return None


def _self_train(run: LearnRun, model: Path) -> Path:
    name = "self-trained"
    if run.words < _FEWEST_WORDS_TO_REVISE:
        cause = f"it needs {_FEWEST_WORDS_TO_REVISE:,} words to train on"
        run.stages.skip(name, f"{cause}, and has {run.words:,}")
        return model
    try:
        return _distil(
            run,
            name,
            "Learning your reviews' own terms",
            teacher=model,
            student=model,
            words=_SELF_LABELLED_WORDS,
            labels=run.stages.write("built-in", run.built_in),
            revise=True,
            max_steps=max(_FEWEST_STEPS, run.config.scaled(_SELF_TRAINING_STEPS)),
            int8=not use_gpu(),
        )
    except NothingClear:
        run.stages.skip(name, "the model is sure of no sentence")
        return model


def _distil_large_teacher(run: LearnRun, student: Path, base: str) -> Path:
    teacher = _train_on_stars_and_built_in(run, base, "teacher-")
    if run.labels:
        teacher, _ = _trial(run, teacher, "teacher-labels")
    return _distil(
        run,
        "distilled",
        "Learning what the teacher says of your reviews",
        teacher=teacher,
        student=student,
        words=_DISTILLED_WORDS,
        epochs=2,
        # The user's labels have already told the teacher what the domain's terms are.
        revise=not run.labels and run.words >= _FEWEST_WORDS_TO_REVISE,
    )


def _distil(
    run: LearnRun,
    name: str,
    title: str,
    *,
    teacher: Path,
    student: Path,
    words: int,
    **keywords: object,
) -> Path:
    count = np.searchsorted(np.cumsum(_lengths(run.reviews)), run.config.scaled(words)) + 1
    reviews = run.reviews[:count] or run.held_out
    return run.stages.run(
        name,
        title,
        sentilare.distill,
        _write_reviews(run, "unlabelled", reviews),
        rating_scale=_scale_to_state(run, reviews),
        teacher=teacher,
        base=student,
        dev=run.built_in_dev,
        **keywords,
        eval_every=_AT_THE_END,
        **run.training_keywords,
    )


def _train_on_labels(run: LearnRun, base: Path) -> tuple[Path, dict[str, Any] | None]:
    """Train on the user's labels. Scarce ones are all used, so the scores are a trial run's."""
    count, scores = sum(map(len, run.labels)), None
    if count < _FEWEST_TO_SCORE:
        run.stages.skip("trial", f"scores need {_FEWEST_TO_SCORE} labelled sentences")
    else:
        model, held_out = _trial(run, base, "trial")
        scores = trust.label_scores(model, held_out) if held_out != run.built_in_dev else None
        if count >= _ENOUGH_TO_SPARE:
            return model, scores
    title = "Learning from all your labels"
    return _finetune_on_labels(run, "labelled", title, base, run.labels, run.built_in_dev), scores


def _trial(run: LearnRun, base: Path, name: str) -> tuple[Path, Path]:
    """Train on most of the labels, and return the model and the file of those it has not seen."""
    kept, held_out = hold_out(run.labels, _HELD_OUT_SENTENCES)
    dev = run.stages.write(f"{OWN_LABELS}-held-out", held_out) if held_out else run.built_in_dev
    title = f"Learning from your labels, less {len(held_out):,} to score it on"
    return _finetune_on_labels(run, name, title, base, kept, dev), dev


def _finetune_on_labels(
    run: LearnRun, name: str, title: str, base: Path, files: list[LabelledRows], dev: Path
) -> Path:
    count = sum(map(len, files))
    # These keep the heads and classes that the user's files may lack.
    reminders = run.built_in[: min(max(count // 2, 100), 500)]
    train = [run.stages.write(OWN_LABELS, rows) for rows in files if rows]
    train.append(run.stages.write("reminders", reminders))
    epochs = run.config.scaled(_LABELLED_SENTENCES_SEEN) // (count + len(reminders))
    epochs = min(_MOST_EPOCHS, max(1, epochs))
    return _finetune(run, name, title, base=base, train=train, dev=dev, epochs=epochs)


def _finetune(
    run: LearnRun,
    name: str,
    title: str,
    *,
    base: Path | str,
    train: list[Path],
    dev: Path,
    **length: int,
) -> Path:
    return run.stages.run(
        name,
        title,
        sentilare.finetune,
        task="joint",
        train=train,
        dev=dev,
        base=base,
        **length,
        eval_every=_AT_THE_END,
        **run.training_keywords,
    )


def _write_reviews(run: LearnRun, name: str, reviews: Sequence[Review]) -> Path:
    rows = ({"text": review.text, "rating": review.rating} for review in reviews)
    return run.stages.write(name, rows)


def _scale_to_state(run: LearnRun, reviews: Sequence[Review]) -> str | None:
    """Give a stage's `--rating-scale`, unless it would find the same scale in these reviews."""
    ratings = [review.rating for review in reviews if review.rating is not None]
    is_evident = not run.config.reading.rating_scale and infer_scale(ratings) == run.scale
    return None if is_evident or not ratings else str(run.scale)


def _lengths(reviews: Sequence[Review]) -> Array:
    return np.array([len(review.text.split()) for review in reviews], int)
