"""What it takes to use a sentiment-aware model: annotate text, predict, and analyse reviews.

    for analysis in sentilare.Analyzer("runs/model").analyze(["Fine tea, slow staff."]):
        print(analysis.aspects)

Models are made by the `sentilare` command. This package imports neither Ray nor DeepSpeed.
The names in `__all__` are the whole public Python interface. Heavy imports wait until first use.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sentilare.errors import SentilareError
from sentilare.knowledge.identity import DEFAULT_VERSION, Attention, Version
from sentilare.records import (
    Analysis,
    Annotation,
    Aspect,
    Category,
    Example,
    Prediction,
    Rejected,
    Review,
    Sentence,
    Span,
    Word,
)

if TYPE_CHECKING:
    from sentilare.inference.analyzer import Analyzer, Models
    from sentilare.inference.predictor import Predictor
    from sentilare.knowledge.annotator import Annotator

__all__ = [
    "Analysis",
    "Analyzer",
    "Annotation",
    "Aspect",
    "Category",
    "Example",
    "Prediction",
    "Rejected",
    "Review",
    "Sentence",
    "SentilareError",
    "Span",
    "Word",
    "analyze",
    "annotate",
    "load",
    "read_reviews",
]

_Place = str | PathLike[str]


def annotate(
    text: str,
    *,
    attention: Attention = "paper",
    knowledge: _Place | None = None,
    fast: bool = False,
    annotator: Version = DEFAULT_VERSION,
) -> Annotation:
    """Show the knowledge that a model gets: each word's offsets, part of speech and polarity.

    The keywords are prep's flags. `attention` weighs a word's senses, `knowledge` is a pack's
    folder, `fast` encodes only where a sign is in doubt, and `annotator` is 1 or 2.
    """
    pack = None if knowledge is None else Path(knowledge).absolute()
    return next(_annotator(pack, attention, fast, annotator).annotate([text]).annotations())


def load(folder: _Place, *, device: str | None = None, int8: bool = False) -> "Predictor":
    """Load a fine-tuned model, to `predict` its task. For whole reviews, use an `Analyzer`.

    It runs on `device`, or else on a GPU if there is one. `int8` is a faster path for CPUs.
    """
    from sentilare.inference.predictor import Predictor

    return Predictor(Path(folder), device=device, int8=int8)


def read_reviews(
    *inputs: _Place,
    format: str | None = None,
    text_field: str | Sequence[str] | None = None,
    rating_field: str | None = None,
    label_field: str | None = None,
    encoding: str = "utf-8",
    group_by: str | None = None,
) -> Iterator[Review | Rejected]:
    """Stream the rows of any files that `sentilare prep` reads, to pass to `analyze`.

    The keywords are the commands' flags. A row that cannot be read comes as a `Rejected` in its
    place, so that results stay in step with the input.
    """
    from sentilare.readers.options import LabelOptions
    from sentilare.readers.reviews import ReviewStream

    options = LabelOptions(
        format=format,
        text_field=text_field,
        rating_field=rating_field,
        label_field=label_field,
        encoding=encoding,
    )
    return iter(ReviewStream(list(map(str, inputs)), options, keep_empty=True, group_by=group_by))


def analyze(
    reviews: Iterable[Any], models: "Models", *, device: str | None = None, int8: bool = False
) -> Iterator[Analysis]:
    """Find what reviews praise and criticise: one `Analysis` for each, streamed in order.

    Each call loads any model that is given as a folder. For many calls, keep an `Analyzer`.
    """
    from sentilare.inference.analyzer import Analyzer

    return Analyzer(models, device=device, int8=int8).analyze(reviews)


def __getattr__(name: str) -> Any:
    if name != "Analyzer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sentilare.inference.analyzer import Analyzer

    return Analyzer


@lru_cache(maxsize=4)
def _annotator(
    knowledge: Path | None, attention: Attention, fast: bool, version: Version
) -> "Annotator":
    from sentilare.knowledge.annotator import Annotator
    from sentilare.knowledge.pack import Pack

    return Annotator(Pack(knowledge), attention, fast=fast, version=version)
