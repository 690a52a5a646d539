"""What decides an annotation. Corpora and models record it, and never mix two."""

from dataclasses import asdict, dataclass
from typing import Literal

Attention = Literal["paper", "released", "prior"]
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True, kw_only=True)
class Identity:
    tokenizer: str
    tagger: str
    """A digest of the tagger's weights."""
    lexicon: str
    """A digest of the lemmas, ranks and scores."""
    encoder: str | None
    """Its name and a digest of its gloss vectors. None for `prior`, which uses no encoder."""
    attention: Attention
    fast: bool

    def differences(self, other: "Identity") -> str:
        theirs = asdict(other)
        return ", ".join(
            f"{name} {value} against {theirs[name]}"
            for name, value in asdict(self).items()
            if value != theirs[name]
        )
