"""A column's train, dev and test sets under its paper's protocol."""

from pathlib import Path

from sentilare.readers.benchmarks import BENCHMARKS, Splits, paper_files, paper_splits
from sentilare.tasks import JOINT, OPINIONS, TERM_POLARITY
from sentilare_training.data.digests import splits_digest
from sentilare_training.reproduce.layout import Column


def column_files(column: Column, folder: Path) -> dict[str, str]:
    """Name a column's files as fields of FinetuneConfig, for a joint model, which streams them."""
    if column.task != JOINT:
        return {"train": column.dataset}  # Only a name: the splits are handed over already read.
    return paper_files(column.dataset, folder)


def column_digest(column: Column, folder: Path) -> str:
    if splits := column_splits(column, folder):
        return splits_digest(splits)
    task = OPINIONS if OPINIONS in BENCHMARKS[column.dataset].tasks else TERM_POLARITY
    return splits_digest(paper_splits(column.dataset, task, folder))


def column_splits(column: Column, folder: Path) -> Splits | None:
    if column.task == JOINT:
        return None
    none_class = column.settings.get("none_class", False)
    # BERT-IL's Table 1 counts the first release of Res14's training file.
    train_v1 = none_class and column.dataset == "res14"
    splits = paper_splits(
        column.dataset, column.task, folder, none_class=none_class, train_v1=train_v1
    )
    if not column.settings.get("only_with_terms"):
        return splits
    # The test set stays whole: the scorer gives the paper's subset beside all sentences.
    subset = paper_splits(column.dataset, column.task, folder, only_with_terms=True)
    return subset._replace(test=splits.test)
