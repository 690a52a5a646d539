"""The data of a fine-tuning run. It needs no torch, so a mistake in the files shows at once."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from sentilare.errors import SentilareError
from sentilare.inference.spec import HeadSpec
from sentilare.records import Labelled
from sentilare.tasks import TASKS
from sentilare_eval.gold import Gold


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Labelled rows to train on, and examples to score. `single_task` or `mixed_files` reads it."""

    heads: dict[str, HeadSpec]
    """By task, the classes that the rows teach."""
    rows: Callable[[], Iterable[Labelled]]
    size: int
    """The number of rows."""
    dev: Gold
    test: Gold
    identity: dict[str, str]
    """Digests of the training and dev data, which a resumed run must share."""
    digest: str
    """Of all three splits. Recorded results are found by it."""
    knowledge: str = ""
    """A digest of the annotations that the rows bring, as the authors' files do."""


def ordered_labels(names: Collection[str]) -> tuple[str, ...]:
    """Sort class names, by their values if all are numbers."""
    try:
        return tuple(sorted(names, key=lambda name: (float(name), name)))
    except ValueError:
        return tuple(sorted(names))


def checked_classes(task: str, names: Collection[str], place: str) -> tuple[str, ...]:
    """Order the classes that a file teaches for a task, which must be enough to learn from."""
    if len(labels := ordered_labels(names)) < TASKS[task].fewest_classes:
        raise SentilareError(f"{place} has only the label {labels[0]!r}. {task} needs two.")
    return labels
