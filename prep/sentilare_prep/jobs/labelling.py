"""A teacher's soft labels for the sentences of reviews, as shards that `finetune` can read."""

import sys
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sentilare.files import file_digest
from sentilare.inference.predictor import Predictor
from sentilare.inference.spec import HEADER
from sentilare.models.heads.tags import OUTSIDE, tag_runs
from sentilare.models.inference import Reading
from sentilare.readers.reviews import ReviewStream
from sentilare.records import Example, Span
from sentilare.tasks import CATEGORIES, CATEGORY_POLARITY, SENTIMENT, TERM_POLARITY, TERMS
from sentilare.text.words import sentence_spans, split_words
from sentilare_prep.config import PoolOptions
from sentilare_prep.shards.job import Job
from sentilare_prep.shards.output import OutputFolder
from sentilare_prep.shards.runner import ShardRun, run_shards

FORMAT, VERSION = "sentilare labels", 1
SOURCE_RATING = "source_rating"  # Under a usual name, a reader would take it for a label.
# The teacher's doubts teach too, so a term or a category is kept from this probability on.
_LEAST_PROBABILITY = 0.15


class LabellingWorker:
    def __init__(self, int8: bool, folders: Mapping[str, Path]) -> None:
        self._folder, self._int8 = folders["teacher"], int8

    @cached_property
    def _teacher(self) -> Predictor:
        return Predictor(self._folder, int8=self._int8)

    def draft(self, rows: pa.Table) -> pa.Table:
        return rows

    def finish(self, draft: pa.Table) -> pa.Table:
        """A row for each distinct sentence."""
        texts, ratings = draft["text"].to_pylist(), draft["rating"].to_pylist()
        spans = sentence_spans(split_words(texts, self._teacher.spec.annotator.version)).tolist()
        rated = {texts[row][start:end]: ratings[row] for row, start, end in spans}
        examples = [Example(text=text) for text in rated]
        rows = map(self._labels, examples, self._teacher.read(examples))
        return pa.Table.from_pylist(
            [row | {SOURCE_RATING: rated[row["text"]]} for row in rows], self._schema()
        )

    def _schema(self) -> pa.Schema:
        heads = self._teacher.heads

        def chances(task: str) -> pa.DataType:
            return pa.struct(dict.fromkeys(heads[task].labels, pa.float32()))

        def aspects(task: str, **fields: pa.DataType) -> pa.DataType:
            polarity = {"polarity": chances(task)} if task in heads else {}
            return pa.list_(pa.struct({**fields, "probability": pa.float32(), **polarity}))

        columns = {"text": pa.string(), SOURCE_RATING: pa.float64()}
        if SENTIMENT in heads:
            columns["label"] = chances(SENTIMENT)
        if TERMS in heads:
            place = {"term": pa.string(), "start": pa.int32(), "end": pa.int32()}
            columns["aspects"] = aspects(TERM_POLARITY, **place)
        if CATEGORIES in heads:
            columns["categories"] = aspects(CATEGORY_POLARITY, category=pa.string())
        return pa.schema(columns)

    def _labels(self, example: Example, reading: Reading) -> dict[str, Any]:
        heads, text = self._teacher.heads, example.text

        def chances(task: str, **asked: Any) -> dict[str, float]:
            if task not in heads:
                return {}
            return reading.answer(task, heads[task], Example(text=text, **asked)).probabilities

        aspects = [
            {"term": text[span.start : span.end], "start": span.start, "end": span.end}
            | {"probability": chance, "polarity": chances(TERM_POLARITY, span=span)}
            for span, chance in (self._spans(reading) if TERMS in heads else {}).items()
        ]
        categories = [
            {
                "category": name,
                "probability": p,
                "polarity": chances(CATEGORY_POLARITY, category=name),
            }
            for name, p in chances(CATEGORIES).items()
            if p >= _LEAST_PROBABILITY
        ]
        return {
            "text": text,
            "label": chances(SENTIMENT),
            "aspects": aspects,
            "categories": categories,
        }

    def _spans(self, reading: Reading) -> dict[Span, float]:
        """The likely terms, and then the doubtful ones among the other words."""
        tags = self._teacher.heads[TERMS].chances(reading.logits[TERMS])
        inside, words = 1 - tags[:, OUTSIDE], reading.encoded.words
        likely, best = inside > 0.5, tags[:, OUTSIDE + 1 :].argmax(axis=1) + OUTSIDE + 1
        return {
            Span(int(words[first, 0]), int(words[last - 1, 1])): float(inside[first:last].mean())
            for chosen in (likely, ~likely & (inside >= _LEAST_PROBABILITY))
            for first, last in tag_runs(np.where(chosen, best, OUTSIDE).tolist())
        }


def label_into(
    out: Path, reviews: ReviewStream, teacher: Path, options: PoolOptions, *, int8: bool
) -> ShardRun:
    header = {"format": FORMAT, "version": VERSION, "teacher": file_digest(teacher / HEADER)}
    job = Job(
        header={**header, "int8": int8},
        make_worker=partial(LabellingWorker, int8),
        folders={"teacher": teacher.absolute()},
        uses_gpus=not int8,
        worth_ray=sys.maxsize,  # One process already uses all the cores, or the GPU.
    )
    labels = OutputFolder(str(out))
    with labels.locked():
        labels.survey(job.header)
        run = run_shards(reviews, lambda: reviews.fraction_read, job, labels, options)
        labels.publish(job.header, run.shards, [])
    return run
