"""What a model is, apart from its weights. The model folder stores it as `sentilare.json`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

from sentilare.knowledge.identity import Identity

HEADER = "sentilare.json"
# The subfolders of its training run, which a model does not need.
CHECKPOINTS, LOGS, WORK = "checkpoints", "logs", "work"

InteractionMode = Literal["faithful", "compare", "no-glove", "baseline"]


@dataclass(frozen=True, kw_only=True)
class BertIlSpec:
    mode: InteractionMode
    trained_layers: int
    glove_width: int
    """0 in the modes without GloVe."""


@dataclass(frozen=True, kw_only=True)
class HeadSpec:
    labels: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    """Those that a category-polarity head was trained to judge."""
    temperature: float = 1.0
    """Logits are divided by it, which calibrates the probabilities on dev."""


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
    """With `categories` and `temperature`, the `HeadSpec` of a model that has a single task."""
    categories: tuple[str, ...] = ()
    none_class: bool = False
    mark_mention: bool = True
    bert_il: BertIlSpec | None = None
    temperature: float = 1.0
    heads: dict[str, HeadSpec] = field(default_factory=dict)
    """A joint model's, by task. Spliced pretraining leaves one, in a model with no task."""

    @property
    def is_joint(self) -> bool:
        return bool(self.heads)

    @property
    def task_heads(self) -> dict[str, HeadSpec]:
        if self.is_joint or not self.task:
            return self.heads
        own = HeadSpec(labels=self.labels, categories=self.categories, temperature=self.temperature)
        return {self.task: own}

    def calibrated(self, temperatures: Mapping[str, float]) -> Self:
        if not self.is_joint:
            return replace(self, temperature=temperatures[str(self.task)])
        heads = {task: replace(h, temperature=temperatures[task]) for task, h in self.heads.items()}
        return replace(self, heads=heads)

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "heads" or value}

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
                "heads": {
                    task: HeadSpec(
                        labels=tuple(head["labels"]),
                        categories=tuple(head["categories"]),
                        temperature=head["temperature"],
                    )
                    for task, head in fields.get("heads", {}).items()
                },
            }
        )
