"""The data of a joint model: several files, streamed, each teaching the heads that it can.

A first pass finds the labels and the dev set, before any model loads. A second one encodes.
"""

import hashlib
import logging
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from heapq import heappush, heappushpop
from itertools import combinations
from typing import Any

import numpy as np

from sentilare.arrays import Array
from sentilare.errors import SentilareError
from sentilare.files import json_digest
from sentilare.inference.spec import HeadSpec
from sentilare.readers.joint import Labelled, read_labelled
from sentilare.records import Example, label_chances, with_chances
from sentilare.tasks import (
    ANALYSIS_TASKS,
    CATEGORIES,
    CATEGORY_POLARITY,
    SENTIMENT,
    TERM_POLARITY,
    TERMS,
)
from sentilare_eval.gold import check_labels
from sentilare_training.config import FinetuneConfig
from sentilare_training.data.digests import examples_digest, fingerprint
from sentilare_training.data.task_data import ordered_labels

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
        """Without what the file never labels: an empty list there is no evidence of absence."""
        tasks = {task: some for task, some in sentence.tasks.items() if task in self.labels}
        if CATEGORIES in tasks:
            (example,) = tasks[CATEGORIES]
            chances = dict.fromkeys(self.labels[CATEGORIES], 0.0) | dict(label_chances(example))
            tasks[CATEGORIES] = [with_chances(example, chances)]
        return replace(sentence, tasks=tasks)

    def held_out(self) -> list[Labelled]:
        count = len(self.hashes)
        size = min(-(-count // 10), max(_USUAL_DEV, count // 100), count - 1)
        return [self.taught(one) for *_, one in sorted(self.lowest, reverse=True)[:size]]


class JointData:
    def __init__(self, config: FinetuneConfig) -> None:
        self._config = config
        self._files = [self._survey(path) for path in config.train_files]
        self.heads = _heads(self._files)
        held = [] if config.dev else [one for file in self._files for one in file.held_out()]
        self.dev = self._scored(config.dev) if config.dev else _by_task(held)
        self.test = self._scored(config.test) if config.test else {}
        self._chosen = self._choose({_text_hash(sentence.text) for sentence in held})
        self.size = int(self._chosen.sum())
        if not (self.size and self.dev):
            raise SentilareError(
                f"{config.train_files[0]} has too few texts to split a dev set off. Give --dev."
            )
        chosen = hashlib.sha256(self._chosen.tobytes()).hexdigest()
        self.identity = {
            "train": json_digest([file.digest for file in self._files], chosen),
            "dev": examples_digest([one for some in self.dev.values() for one in some]),
        }
        tested = examples_digest([one for some in self.test.values() for one in some])
        self.digest = json_digest(self.identity, tested)
        for file in self._files:
            tasks = ", ".join(task for task in ANALYSIS_TASKS if task in file.labels)
            logger.info("%s has %s sentences for %s.", file.path, f"{len(file.hashes):,}", tasks)

    def sentences(self) -> Iterator[Labelled]:
        """Those to train on."""
        chosen = iter(self._chosen)
        for file in self._files:
            count = 0
            for count, one in enumerate(
                read_labelled(file.path, self._config.reading, quiet=True), 1
            ):
                if count > len(file.hashes) or _text_hash(one.text) != file.hashes[count - 1]:
                    count = -1
                    break
                if next(chosen):
                    yield file.taught(one)
            if count != len(file.hashes):
                raise SentilareError(f"{file.path} changed while it was being read.")

    def _survey(self, path: str) -> _Survey:
        survey, content = _Survey(path), hashlib.sha256()
        for number, sentence in enumerate(read_labelled(path, self._config.reading)):
            survey.hashes.append(hashed := _text_hash(sentence.text))
            push = heappush if len(survey.lowest) < _MOST_DEV else heappushpop
            push(survey.lowest, (-hashed, number, sentence))
            for task, examples in sentence.tasks.items():
                for example in examples:
                    content.update(task.encode() + fingerprint(example))
                    if names := label_chances(example):
                        survey.labels[task].update(() if task == TERMS else names)
        if not survey.labels:
            raise SentilareError(f"{path} has no labelled sentiment, aspect terms or categories.")
        survey.digest = content.hexdigest()
        return survey

    def _scored(self, path: str) -> dict[str, list[Example]]:
        examples = {}
        for task, some in _by_task(read_labelled(path, self._config.reading)).items():
            if task in self.heads and any(map(label_chances, some)):
                if self.heads[task].labels:
                    check_labels(some, self.heads[task].labels, path)
                examples[task] = some
        if not examples:
            raise SentilareError(f"{path} has no labels for any of: {', '.join(self.heads)}.")
        return examples

    def _choose(self, held_out: set[int]) -> Array:
        """For each sentence of all the files, whether to train on it."""
        hashes = np.concatenate([np.asarray(file.hashes, np.uint64) for file in self._files])
        chosen: Array = ~np.isin(hashes, np.fromiter(held_out, np.uint64))
        if self._config.train_size:
            order = np.random.default_rng(self._config.training.seed).permutation(
                np.flatnonzero(chosen)
            )
            chosen[order[self._config.train_size :]] = False
        return chosen


def _text_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())


def _by_task(sentences: Iterable[Labelled]) -> dict[str, list[Example]]:
    examples: dict[str, list[Example]] = defaultdict(list)
    for sentence in sentences:
        for task, some in sentence.tasks.items():
            examples[task] += some
    return {task: examples[task] for task in ANALYSIS_TASKS if examples[task]}


def _heads(files: Sequence[_Survey]) -> dict[str, HeadSpec]:
    heads: dict[str, HeadSpec] = {}
    for task in ANALYSIS_TASKS:
        if not (teaching := [file for file in files if task in file.labels]):
            continue
        labels = ordered_labels(set().union(*(file.labels[task] for file in teaching)))
        if task in (SENTIMENT, TERM_POLARITY, CATEGORY_POLARITY):
            _check_classes(task, labels, teaching)
        categories = heads[CATEGORIES].labels if task == CATEGORY_POLARITY else ()
        heads[task] = HeadSpec(labels=labels, categories=categories)
    return heads


def _check_classes(task: str, labels: tuple[str, ...], files: Sequence[_Survey]) -> None:
    """Files that name their classes differently would teach one head two languages."""
    if len(labels) < 2:
        raise SentilareError(
            f"{files[0].path} has only the {task} label {labels[0]!r}. It needs two."
        )
    for one, other in combinations(files, 2):
        ours, theirs = one.labels[task], other.labels[task]
        unrelated = ours.isdisjoint(theirs) and min(len(ours), len(theirs)) > 1
        if unrelated or len({name.casefold() for name in ours | theirs}) < len(ours | theirs):
            raise SentilareError(
                f"{one.path} names its {task} labels {', '.join(ordered_labels(ours))}, but "
                f"{other.path} names them {', '.join(ordered_labels(theirs))}. "
                "Use the same names in both."
            )
