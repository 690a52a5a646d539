"""The labelled data to score a model on. It needs no torch, so a mistake shows at once."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from sentilare.errors import SentilareError
from sentilare.readers.examples import read_examples, tasks_in
from sentilare.readers.options import LabelOptions
from sentilare.records import Example, Labelled, label_probabilities
from sentilare.stored.header import model_folders, read_header
from sentilare.tasks import TASKS, joint_tasks

Gold = dict[str, list[Example]]
"""By task."""


def read_gold(folder: Path, path: str, options: LabelOptions) -> Gold:
    """Read the labels for a model's own task or, of several, for those that the file has."""
    specs = [read_header(member)[0] for member in model_folders(folder)]
    by_head = {task: spec for spec in specs for task in spec.heads}
    if by_head and not own_task(folder):
        labelled = tasks_in(path, options)
        if not (by_head := {task: spec for task, spec in by_head.items() if task in labelled}):
            raise SentilareError(f"{path} has no labels for any of the tasks of {folder}.")
    gold = {}
    for task, spec in by_head.items():
        head = spec.heads[task]
        gold[task] = read_examples(
            path, task, options, none_class=spec.none_class, categories=head.categories
        )
        check_labels(gold[task], head.labels, path)
    return gold


def own_task(folder: Path) -> str | None:
    """Name the task of a model that has one alone. A joint model and a chain have none."""
    task = read_header(folder)[0].task if model_folders(folder) == [folder] else None
    return task if task in TASKS else None


def by_task(rows: Iterable[Labelled]) -> Gold:
    """Sort the examples of a joint model's rows by task."""
    gold: Gold = defaultdict(list)
    for row in rows:
        for task, examples in row.tasks.items():
            gold[task] += examples
    return {task: gold[task] for task in joint_tasks() if gold[task]}


def class_names(examples: Iterable[Example]) -> set[str]:
    """Collect the classes that the examples' labels name."""
    return {str(name) for example in examples for name in label_probabilities(example)}


def check_labels(examples: Iterable[Example], known: Collection[str], place: str) -> None:
    """Refuse classes that a head does not know, unless its labels are no classes at all."""
    if known and (unseen := class_names(examples) - set(known)):
        raise SentilareError(
            f"{place} has labels that training never saw: {', '.join(sorted(unseen)[:10])}. "
            f"The model's are: {', '.join(known)}."
        )
