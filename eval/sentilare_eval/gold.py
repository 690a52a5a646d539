"""The labelled data to score a model on. It needs no torch, so a mistake shows at once."""

from collections.abc import Collection, Iterable
from pathlib import Path

from sentilare.errors import SentilareError
from sentilare.readers.examples import read_examples, tasks_in
from sentilare.readers.options import LabelOptions
from sentilare.records import Example, label_chances
from sentilare.stored.header import model_folders, read_header

Gold = dict[str, list[Example]]
"""By task."""


def read_gold(folder: Path, path: str, options: LabelOptions) -> Gold:
    """For a model's one task or, of several, for those that the file has labels for."""
    folders = model_folders(folder)
    specs = [read_header(one)[0] for one in folders]
    by_task = {task: spec for spec in specs for task in spec.task_heads}
    if folders != [folder] or specs[0].is_joint:
        labelled = tasks_in(path, options)
        if not (by_task := {task: spec for task, spec in by_task.items() if task in labelled}):
            raise SentilareError(f"{path} has no labels for any of the tasks of {folder}.")
    gold = {}
    for task, spec in by_task.items():
        gold[task] = read_examples(
            path, task, options, none_class=spec.none_class, categories=spec.categories
        )
        if labels := spec.task_heads[task].labels:
            check_labels(gold[task], labels, path)
    return gold


def class_names(examples: Iterable[Example]) -> set[str]:
    return {str(name) for example in examples for name in label_chances(example)}


def check_labels(examples: Iterable[Example], known: Collection[str], place: str) -> None:
    if unseen := class_names(examples) - set(known):
        raise SentilareError(
            f"{place} has labels that training never saw: {', '.join(sorted(unseen)[:10])}. "
            f"The model's are: {', '.join(known)}."
        )
