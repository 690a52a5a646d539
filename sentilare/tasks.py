"""The table of tasks. A new output is a file in `inference/heads`, and a line of this table."""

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
InputKind = Literal["text", "words", "sentence", "term", "category", "pair", "choices"]
"""What the encoder reads. `words` is a text read word by word, and `sentence` is a joint model's
input. The last four hold that part of an example beside its text."""

SENTIMENT, TERMS, TERM_POLARITY = "sentiment", "aspect-extraction", "aspect-polarity"
CATEGORIES, CATEGORY_POLARITY = "category-detection", "category-polarity"
OPINIONS = "opinions"
JOINT = "joint"
"""A model with a head for several of `joint_tasks()`, which answers them all in one pass."""

TERM_TASKS = (TERMS, TERM_POLARITY)
CATEGORY_TASKS = (CATEGORIES, CATEGORY_POLARITY)
ASPECT_TASKS = (*TERM_TASKS, *CATEGORY_TASKS)
POLARITY_TASKS = (TERM_POLARITY, CATEGORY_POLARITY)
PAIR_TASKS = ("pair-classification", "pair-regression")
NONE_CLASS = "none"
"""In BERT-IL's form of category polarity, the label of a category that is absent."""


@dataclass(frozen=True)
class Task:
    """A task, with the head that answers it alone and the one that does so in a joint model.

    A head is named as `module:Class`. A leading dot stands for `sentilare.inference.heads`.
    """

    criterion: str
    """The metric by which checkpoints are chosen on dev."""
    input: InputKind = "sentence"
    """What a model of this task alone reads, as in the papers."""
    head: str | None = None
    joint_head: str | None = None
    joint_weight: float = 1.0
    """The weight of its loss, beside the other heads' of a joint model."""
    fewest_classes: int = 0
    """How many class names the training data must bring. 0 if its labels are no names."""
    column: str | None = None
    """For an output that the readers do not know: its key in labelled files, predictions and
    analyses. Its head reads and writes the list that stands there."""


_LABEL, _TAGS = ".whole_input:LabelHead", ".terms:TagsHead"
TASKS = {
    SENTIMENT: Task("accuracy", "text", _LABEL, _LABEL, fewest_classes=2),
    # Most words are plainly no term, which makes their mean loss small.
    TERMS: Task("f1", "words", _TAGS, _TAGS, joint_weight=5.0),
    TERM_POLARITY: Task("accuracy", "term", _LABEL, ".terms:TermPolarityHead", fewest_classes=2),
    CATEGORIES: Task(
        "f1", "text", ".whole_input:LabelsHead", ".categories:CategoriesHead", fewest_classes=1
    ),
    CATEGORY_POLARITY: Task(
        "accuracy", "category", _LABEL, ".categories:CategoryPolarityHead", fewest_classes=2
    ),
    OPINIONS: Task("f1", joint_head=".opinions:OpinionsHead", joint_weight=5.0, column=OPINIONS),
    "pair-classification": Task("accuracy", "pair", _LABEL, fewest_classes=2),
    "pair-regression": Task("pearson", "pair", ".whole_input:NumberHead"),
    "multiple-choice": Task("accuracy", "choices", ".whole_input:ChoiceHead"),
}


def joint_tasks() -> list[str]:
    """Name the tasks that a joint model can learn and an analysis can use, in the table's order."""
    return [name for name, task in TASKS.items() if task.joint_head]


def listed_outputs() -> dict[str, str]:
    """Give the column of each task whose own head reads and writes its labels."""
    return {name: task.column for name, task in TASKS.items() if task.column}
