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
InputKind = Literal["text", "words", "term", "category", "pair", "choices"]

SENTIMENT, TERMS, TERM_POLARITY = "sentiment", "aspect-extraction", "aspect-polarity"
CATEGORIES, CATEGORY_POLARITY = "category-detection", "category-polarity"
ANALYSIS_TASKS = (SENTIMENT, TERMS, TERM_POLARITY, CATEGORIES, CATEGORY_POLARITY)
JOINT = "joint"
"""A model with a head for several of `ANALYSIS_TASKS`, which answers them all in one pass."""

TERM_TASKS = (TERMS, TERM_POLARITY)
CATEGORY_TASKS = (CATEGORIES, CATEGORY_POLARITY)
POLARITY_TASKS = (TERM_POLARITY, CATEGORY_POLARITY)
PAIR_TASKS = ("pair-classification", "pair-regression")

NONE_CLASS = "none"
"""In BERT-IL's form of category polarity, the label of a category that is absent."""


@dataclass(frozen=True)
class Task:
    name: str
    input: InputKind
    """What an example holds besides its text. `words` is a text that is read word by word."""
    output: str
    """Its head, as the name of a file in `sentilare/models/heads`."""
    criterion: str
    """The metric by which checkpoints are chosen on dev."""
    joint_output: str | None = None
    """Its head in a joint model, whose input is the text alone."""

    @property
    def fewest_classes(self) -> int:
        """How many class names the training data must bring. 0 if its labels are no names."""
        return {"label": 2, "labels": 1}.get(self.output, 0)


TASKS = {
    task.name: task
    for task in (
        Task("sentiment", "text", "label", "accuracy", "label"),
        Task("aspect-extraction", "words", "tags", "f1", "tags"),
        Task("aspect-polarity", "term", "label", "accuracy", "span_label"),
        Task("category-detection", "text", "labels", "f1", "labels"),
        Task("category-polarity", "category", "label", "accuracy", "category_label"),
        Task("pair-classification", "pair", "label", "accuracy"),
        Task("pair-regression", "pair", "number", "pearson"),
        Task("multiple-choice", "choices", "choice", "accuracy"),
    )
}
