"""What a model is, apart from its weights. The model folder stores it as `sentilare.json`."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from sentilare.knowledge.identity import Identity

HEADER = "sentilare.json"
# The subfolders of its training run, which a model does not need.
CHECKPOINTS, LOGS = "checkpoints", "logs"

InteractionMode = Literal["faithful", "compare", "no-glove", "baseline"]


@dataclass(frozen=True, kw_only=True)
class BertIlSpec:
    mode: InteractionMode
    trained_layers: int
    glove_width: int
    """0 in the modes without GloVe."""


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    annotator: Identity
    """A plain backbone has one too, because it finds the words."""
    variant: str | None = None
    """How it was pretrained here. None for a backbone that was not."""
    pos: bool = False
    """Whether it has a table for tags."""
    polarity: bool = False
    ratings: tuple[float, ...] = ()
    """The rating that each row of its rating table stands for. A last row is "unknown"."""
    spaced_words: bool = False
    """Encode Treebank words with a space before each, as the authors' released weights expect."""
    max_length: int = 128
    task: str | None = None
    """None for a model that is only pretrained."""
    labels: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    """Those that a category-polarity model was trained to judge."""
    none_class: bool = False
    mark_mention: bool = True
    bert_il: BertIlSpec | None = None
    temperature: float = 1.0
    """Logits are divided by it, which calibrates the probabilities on dev."""

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(
            **{
                **fields,
                "annotator": Identity(**fields["annotator"]),
                "ratings": tuple(fields["ratings"]),
                "labels": tuple(fields["labels"]),
                "categories": tuple(fields["categories"]),
                "bert_il": fields["bert_il"] and BertIlSpec(**fields["bert_il"]),
            }
        )
