"""The downstream tasks, as rows of data."""

from dataclasses import dataclass
from typing import Literal

TaskName = Literal[
    "sentiment",
    "aspect-extraction",
    "aspect-polarity",
    "category-detection",
    "category-polarity",
    "pair-classification",
    "pair-regression",
    "multiple-choice",
]
InputKind = Literal["text", "term", "category", "pair", "choices"]
OutputKind = Literal["label", "labels", "number", "tags", "choice"]

TERM_TASKS = ("aspect-extraction", "aspect-polarity")
CATEGORY_TASKS = ("category-detection", "category-polarity")
POLARITY_TASKS = ("aspect-polarity", "category-polarity")
PAIR_TASKS = ("pair-classification", "pair-regression")

TAGS = ("O", "B", "I")
NONE_CLASS = "none"
"""In BERT-IL's form of category polarity, the label of a category that is absent."""


@dataclass(frozen=True)
class Task:
    name: str
    input: InputKind
    """What an example holds besides its text."""
    output: OutputKind
    criterion: str
    """The metric by which checkpoints are chosen on dev."""


TASKS = {
    task.name: task
    for task in (
        Task("sentiment", "text", "label", "accuracy"),
        Task("aspect-extraction", "text", "tags", "f1"),
        Task("aspect-polarity", "term", "label", "accuracy"),
        Task("category-detection", "text", "labels", "f1"),
        Task("category-polarity", "category", "label", "accuracy"),
        Task("pair-classification", "pair", "label", "accuracy"),
        Task("pair-regression", "pair", "number", "pearson"),
        Task("multiple-choice", "choices", "choice", "accuracy"),
    )
}
