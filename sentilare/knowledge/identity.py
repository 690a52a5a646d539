"""Describes an annotator exactly, so that a corpus or a model never mixes the output of two."""

from dataclasses import asdict, dataclass
from typing import Literal

Attention = Literal["paper", "released", "prior"]
CONTEXTUAL: tuple[Attention, ...] = ("paper", "released")
Version = Literal[1, 2]
"""Annotator 1 splits and tags as NLTK does. Annotator 2 is made for reviews."""
DEFAULT_VERSION: Version = 2

# A change to any rule of a splitter, or of the cleaning, needs a new name and a new annotator.
TOKENIZERS: dict[Version, str] = {1: "treebank-1", 2: "reviews-2"}
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True, kw_only=True)
class Identity:
    tokenizer: str
    tagger: str
    """A digest of the tagger's weights."""
    lexicon: str
    """A digest of the lemmas, ranks and scores."""
    encoder: str | None
    """Its name and a digest of its gloss vectors, and of the screen if one is used. None for
    `prior`, which uses no encoder."""
    attention: Attention
    fast: bool

    @property
    def version(self) -> Version:
        """The annotator's number. It is no field, since the fields name the stored shards."""
        return 1 if self.tokenizer == TOKENIZERS[1] else 2

    @property
    def cleans(self) -> bool:
        """Whether words are found in the cleaned text, which is then what a model reads."""
        return self.version == 2

    def differences(self, other: "Identity") -> str:
        if self.version != other.version:
            return f"annotator {self.version} against {other.version}"
        theirs = asdict(other)
        return ", ".join(
            f"{name} {value} against {theirs[name]}"
            for name, value in asdict(self).items()
            if value != theirs[name]
        )
