"""The data of fine-tuning: splits, label sets, and annotations cached by content."""

import random
from collections.abc import Collection
from dataclasses import asdict
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from sentilare.batching import chunks
from sentilare.cache import Entry
from sentilare.errors import SentilareError
from sentilare.files import json_digest
from sentilare.inference.spec import HeadSpec
from sentilare.knowledge.annotator import Annotator
from sentilare.knowledge.tables import knowledge_table
from sentilare.readers.benchmarks import Splits, split_off_last
from sentilare.readers.examples import read_examples
from sentilare.records import Example
from sentilare.tasks import TASKS
from sentilare_eval.gold import check_labels, class_names
from sentilare_training.config import FinetuneConfig
from sentilare_training.data.digests import examples_digest, splits_digest

_DEV_SHARE, _MAX_DEV = 0.1, 5000
_SEMEVAL_SIZE = 1000


class TaskData:
    """The data of a single task, in memory."""

    def __init__(self, config: FinetuneConfig, splits: Splits | None = None) -> None:
        splits = splits or read_splits(config)
        self.head = HeadSpec(
            labels=label_set(splits, config), categories=categories_of(splits.train)
        )
        self.train = sampled(splits.train, config)
        self.size = len(self.train)
        self.dev: dict[str, list[Example]] = {config.task: splits.dev}
        self.test: dict[str, list[Example]] = {config.task: splits.test} if splits.test else {}
        self.identity = {"train": examples_digest(self.train), "dev": examples_digest(splits.dev)}
        self.digest = splits_digest(splits._replace(train=self.train))


def read_splits(config: FinetuneConfig) -> Splits:
    read = partial(
        read_examples, task=config.task, options=config.reading, none_class=config.none_class
    )
    (path,) = config.train_files
    train = read(path)
    categories = categories_of(train)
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


def categories_of(examples: list[Example]) -> tuple[str, ...]:
    return tuple(sorted({example.category for example in examples if example.category}))


def split_off_dev(examples: list[Example], place: str) -> tuple[list[Example], list[Example]]:
    """By text, so that no sentence is on both sides. The same for every --seed."""
    texts = sorted({example.text for example in examples})
    if len(texts) < 2:
        raise SentilareError(f"{place} has too few texts to split a dev set off. Give --dev.")
    count = min(_MAX_DEV, max(1, round(_DEV_SHARE * len(texts))))
    held = set(random.Random(0).sample(texts, count))
    return [e for e in examples if e.text not in held], [e for e in examples if e.text in held]


def ordered_labels(names: Collection[str]) -> tuple[str, ...]:
    try:
        return tuple(sorted(names, key=lambda name: (float(name), name)))
    except ValueError:
        return tuple(sorted(names))


def label_set(splits: Splits, config: FinetuneConfig) -> tuple[str, ...]:
    if not (fewest := TASKS[config.task].fewest_classes):
        return ()
    labels = ordered_labels(class_names(splits.train + ([] if config.dev else splits.dev)))
    if len(labels) < fewest:
        place = config.train_files[0]
        raise SentilareError(f"{place} has only the label {labels[0]!r}. It needs two.")
    check_labels(splits.dev, labels, config.dev or "The dev set")
    check_labels(splits.test, labels, config.test or "The test set")
    return labels


def sampled(examples: list[Example], config: FinetuneConfig) -> list[Example]:
    if config.train_size is None or config.train_size >= len(examples):
        return examples
    return random.Random(config.training.seed).sample(examples, config.train_size)


def cached_knowledge(annotator: Annotator, texts: list[str]) -> pa.Table:
    def annotate(path: Path) -> None:
        parts = tqdm(list(chunks(texts, 512)), "Annotating", disable=None, leave=False, delay=2)
        table = pa.concat_tables(knowledge_table(annotator, part) for part in parts)
        pq.write_table(table, path, compression="zstd")

    name = f"{json_digest(asdict(annotator.identity), texts)}.parquet"
    with Entry("annotations-1", name, annotate) as path:
        return pq.ParquetFile(path).read()
