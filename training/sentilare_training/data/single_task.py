"""Reads the data set of a single task into memory, with the papers' dev splits."""

import random
from functools import partial
from pathlib import Path

from sentilare.errors import SentilareError
from sentilare.files import digest
from sentilare.inference.spec import HeadSpec
from sentilare.readers.benchmarks import Splits, split_off_last
from sentilare.readers.examples import read_examples
from sentilare.readers.options import LabelOptions
from sentilare.records import Example, Labelled
from sentilare.tasks import TASKS
from sentilare_eval.gold import check_labels, class_names
from sentilare_training.config import FinetuneConfig
from sentilare_training.data.dataset import Dataset, checked_classes
from sentilare_training.data.digests import examples_digest, splits_digest

_DEV_SHARE, _MAX_DEV = 0.1, 5000
_SEMEVAL_SIZE = 1000


def single_task_dataset(config: FinetuneConfig, splits: Splits) -> Dataset:
    """Make a data set with a row for each training example."""
    task, train = config.task, splits.train
    head = HeadSpec(labels=_label_set(splits, config), categories=_categories_of(train))
    if config.train_size is not None and config.train_size < len(train):
        train = random.Random(config.training.seed).sample(train, config.train_size)
    return Dataset(
        heads={task: head},
        rows=lambda: (Labelled(example, {task: [example]}) for example in train),
        size=len(train),
        dev={task: splits.dev},
        test={task: splits.test} if splits.test else {},
        identity={"train": examples_digest(train), "dev": examples_digest(splits.dev)},
        digest=splits_digest(splits._replace(train=train)),
        knowledge=digest(repr([e.annotation for e in train if e.annotation]).encode()),
    )


def read_splits(config: FinetuneConfig, options: LabelOptions) -> Splits:
    """Read a run's files. Without a dev file, dev is split off the training data."""
    read = partial(read_examples, task=config.task, options=options, none_class=config.none_class)
    (path,) = config.train_files
    train = read(path)
    categories = _categories_of(train)
    dev, test = (
        read(name, categories=categories) if name else [] for name in (config.dev, config.test)
    )
    if config.only_with_terms:
        train, dev = ([e for e in part if e.label != frozenset()] for part in (train, dev))
    if not dev:
        if ".xml" in Path(path.lower()).suffixes and len(train) >= _SEMEVAL_SIZE:
            train, dev = split_off_last(train, whole_sentences=config.none_class)
        else:
            train, dev = split_off_dev(train, path)
    return Splits(train, dev, test)


def _categories_of(examples: list[Example]) -> tuple[str, ...]:
    return tuple(sorted({example.category for example in examples if example.category}))


def split_off_dev(examples: list[Example], place: str) -> tuple[list[Example], list[Example]]:
    """Split dev off by text, so that no sentence is on both sides, alike for every --seed."""
    texts = sorted({example.text for example in examples})
    if len(texts) < 2:
        raise SentilareError(f"{place} has too few texts to split a dev set off. Give --dev.")
    count = min(_MAX_DEV, max(1, round(_DEV_SHARE * len(texts))))
    held = set(random.Random(0).sample(texts, count))
    return [e for e in examples if e.text not in held], [e for e in examples if e.text in held]


def _label_set(splits: Splits, config: FinetuneConfig) -> tuple[str, ...]:
    if not TASKS[config.task].fewest_classes:
        return ()
    names = class_names(splits.train + ([] if config.dev else splits.dev))
    labels = checked_classes(config.task, names, config.train_files[0])
    check_labels(splits.dev, labels, config.dev or "The dev set")
    check_labels(splits.test, labels, config.test or "The test set")
    return labels
