"""The data set of a joint model: several files, streamed, each teaching the heads that it can.

A first pass finds the labels and the dev set, before any model loads. A second one encodes.
"""

import hashlib
import logging
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from heapq import heappush, heappushpop
from itertools import combinations, zip_longest
from typing import Any

import numpy as np

from sentilare.arrays import Array
from sentilare.errors import SentilareError
from sentilare.files import json_digest
from sentilare.inference.spec import HeadSpec
from sentilare.readers.label_checks import plain_label
from sentilare.readers.labelled import read_labelled
from sentilare.readers.options import LabelOptions
from sentilare.records import Labelled, label_probabilities, with_probabilities
from sentilare.tasks import CATEGORIES, CATEGORY_POLARITY, TASKS, joint_tasks
from sentilare_eval.gold import Gold, by_task, check_labels
from sentilare_training.config import FinetuneConfig
from sentilare_training.data.dataset import Dataset, checked_classes, ordered_labels
from sentilare_training.data.digests import examples_digest, fingerprint

logger = logging.getLogger(__name__)

_USUAL_DEV, _MOST_DEV = 200, 2000


@dataclass
class _Survey:
    """What a file holds."""

    path: str
    labels: dict[str, set[Any]] = field(default_factory=lambda: defaultdict(set))
    """By task, its classes. A task is absent unless some row has a label for it."""
    hashes: "array[int]" = field(default_factory=lambda: array("Q"))
    """Of each sentence's text."""
    lowest: list[tuple[int, int, Labelled]] = field(default_factory=list)
    """A heap of the sentences with the lowest hashes, from which dev is taken."""
    digest: str = ""

    def taught(self, sentence: Labelled) -> Labelled:
        """Drop what the file never labels: an empty list there is no evidence of absence."""
        tasks = {task: examples for task, examples in sentence.tasks.items() if task in self.labels}
        if CATEGORIES in tasks:
            (example,) = tasks[CATEGORIES]
            probabilities = dict.fromkeys(self.labels[CATEGORIES], 0.0) | dict(
                label_probabilities(example)
            )
            tasks[CATEGORIES] = [with_probabilities(example, probabilities)]
        return replace(sentence, tasks=tasks)

    def held_out(self) -> list[Labelled]:
        """Give the file's sentences for dev."""
        count = len(self.hashes)
        size = min(-(-count // 10), max(_USUAL_DEV, count // 100), count - 1)
        return [self.taught(row) for *_, row in sorted(self.lowest, reverse=True)[:size]]


def mixed_dataset(config: FinetuneConfig, options: LabelOptions) -> Dataset:
    """Survey a run's files, and make a data set that streams their sentences."""
    files = [_survey(path, options) for path in config.train_files]
    heads = _heads(files)
    held = [] if config.dev else [row for file in files for row in file.held_out()]
    dev = _scored(config.dev, options, heads) if config.dev else by_task(held)
    test = _scored(config.test, options, heads) if config.test else {}
    chosen = _choose(files, {_text_hash(row.text) for row in held}, config)
    if not (chosen.any() and dev):
        raise SentilareError(
            f"{config.train_files[0]} has too few texts to split a dev set off. Give --dev."
        )
    choice = hashlib.sha256(chosen.tobytes()).hexdigest()
    identity = {"train": json_digest([file.digest for file in files], choice), "dev": _digest(dev)}
    outputs = ", ".join(options.listed_outputs)
    for file in files:
        tasks = ", ".join(task for task in heads if task in file.labels)
        logger.info("%s has %s sentences for %s.", file.path, f"{len(file.hashes):,}", tasks)
    return Dataset(
        heads=heads,
        rows=partial(_chosen_rows, files, chosen, options),
        size=int(chosen.sum()),
        dev=dev,
        test=test,
        identity=identity | ({"outputs": outputs} if outputs else {}),
        digest=json_digest(identity, _digest(test)),
    )


def _digest(gold: Gold) -> str:
    return examples_digest([example for examples in gold.values() for example in examples])


def _chosen_rows(files: list[_Survey], chosen: Array, options: LabelOptions) -> Iterator[Labelled]:
    marks = iter(chosen)
    for file in files:
        for row, hashed in zip_longest(read_labelled(file.path, options, quiet=True), file.hashes):
            if row is None or _text_hash(row.text) != hashed:
                raise SentilareError(f"{file.path} changed while it was being read.")
            if next(marks):
                yield file.taught(row)


def _survey(path: str, options: LabelOptions) -> _Survey:
    survey, content = _Survey(path), hashlib.sha256()
    for number, row in enumerate(read_labelled(path, options)):
        survey.hashes.append(hashed := _text_hash(row.text))
        push = heappush if len(survey.lowest) < _MOST_DEV else heappushpop
        push(survey.lowest, (-hashed, number, row))
        for task, examples in row.tasks.items():
            for example in examples:
                content.update(task.encode() + fingerprint(example))
                if names := label_probabilities(example):
                    survey.labels[task].update(names if TASKS[task].fewest_classes else ())
    if not survey.labels:
        raise SentilareError(f"{path} has no labelled sentiment, terms, opinions or categories.")
    survey.digest = content.hexdigest()
    return survey


def _scored(path: str, options: LabelOptions, heads: dict[str, HeadSpec]) -> Gold:
    gold = {}
    for task, examples in by_task(read_labelled(path, options)).items():
        if task in heads and any(map(label_probabilities, examples)):
            check_labels(examples, heads[task].labels, path)
            gold[task] = examples
    if not gold:
        raise SentilareError(f"{path} has no labels for any of: {', '.join(heads)}.")
    return gold


def _choose(files: list[_Survey], held_out: set[int], config: FinetuneConfig) -> Array:
    """Decide, for each sentence of all the files, whether to train on it."""
    hashes = np.concatenate([np.asarray(file.hashes, np.uint64) for file in files])
    chosen: Array = ~np.isin(hashes, np.fromiter(held_out, np.uint64))
    if config.train_size:
        order = np.random.default_rng(config.training.seed).permutation(np.flatnonzero(chosen))
        chosen[order[config.train_size :]] = False
    return chosen


def _text_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())


def _heads(files: Sequence[_Survey]) -> dict[str, HeadSpec]:
    heads: dict[str, HeadSpec] = {}
    for task in joint_tasks():
        if not (teaching := [file for file in files if task in file.labels]):
            continue
        names = set().union(*(file.labels[task] for file in teaching))
        labels = checked_classes(task, names, teaching[0].path)
        if TASKS[task].fewest_classes > 1:
            _check_same_names(task, teaching)
        categories = heads[CATEGORIES].labels if task == CATEGORY_POLARITY else ()
        heads[task] = HeadSpec(labels=labels, categories=categories)
    return heads


def _check_same_names(task: str, files: Sequence[_Survey]) -> None:
    """Refuse files that name their classes differently, and so would teach two languages."""
    for first, other in combinations(files, 2):
        ours, theirs = first.labels[task], other.labels[task]
        unrelated = ours.isdisjoint(theirs) and min(len(ours), len(theirs)) > 1
        if unrelated or len(set(map(plain_label, ours | theirs))) < len(ours | theirs):
            raise SentilareError(
                f"{first.path} names its {task} labels {', '.join(ordered_labels(ours))}, but "
                f"{other.path} names them {', '.join(ordered_labels(theirs))}. "
                "Use the same names in both."
            )
