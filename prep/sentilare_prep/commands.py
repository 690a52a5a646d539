"""The commands that show a corpus or the knowledge, or make a pack. Each imports its work late."""

from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sentilare.flags import Switch
from sentilare.knowledge.identity import DEFAULT_ENCODER, DEFAULT_VERSION, Version
from sentilare.records import Result, Review
from sentilare_prep.config import KnowledgeOptions

if TYPE_CHECKING:
    from sentilare.knowledge.explain import Explanation
    from sentilare_prep.inspection import Inspection

_SCREEN_REVIEWS = 8000


@dataclass(frozen=True, kw_only=True)
class InspectConfig:
    corpus: str
    """The --out of prep."""


def inspect(config: InspectConfig) -> "Inspection":
    """Verify a corpus, and count what is in it."""
    from sentilare_prep.inspection import inspect_corpus

    return inspect_corpus(config.corpus)


@dataclass(frozen=True, kw_only=True)
class AnnotateConfig:
    annotation: KnowledgeOptions
    text: str
    """The text, in quotes."""
    annotator: Version = DEFAULT_VERSION
    """2 is made for reviews. 1 splits and tags as NLTK does."""
    explain: Switch = False
    """Also show each word's senses, and the attention on them."""


@dataclass(frozen=True, kw_only=True)
class AnnotateResult(Result):
    text: str
    explanations: "list[Explanation]"
    """One for each word."""
    shows_senses: bool

    def to_dict(self) -> dict[str, Any]:
        words = [
            {**fields.pop("word"), **(fields if self.shows_senses else {})}
            for fields in map(asdict, self.explanations)
        ]
        return {"text": self.text, "words": words}


def annotate(config: AnnotateConfig) -> AnnotateResult:
    """Find each word's part of speech and polarity, and the senses behind them."""
    from sentilare.knowledge.annotator import Annotator
    from sentilare.knowledge.explain import explain_words
    from sentilare.knowledge.pack import Pack

    options = config.annotation
    annotator = Annotator(
        Pack(options.knowledge), options.attention, fast=options.fast, version=config.annotator
    )
    explanations = explain_words(annotator, config.text)
    return AnnotateResult(text=config.text, explanations=explanations, shows_senses=config.explain)


@dataclass(frozen=True, kw_only=True)
class BuildKnowledgeConfig:
    out: Path
    """A new folder, to pass to --knowledge."""
    encoder: str = DEFAULT_ENCODER
    """A sentence-transformers model by name or folder, or a GloVe file to average."""
    sentiwordnet: Path | None = None
    """SentiWordNet_3.0.0.txt. By default it is looked for in NLTK's data."""
    all_senses: Switch = False
    """Index every gloss, not only those that can change a sign."""
    gloss_text: bool = True
    """Keep the glosses' text, for `annotate --explain`."""
    tagger: Path | None = None
    """A file from `knowledge train-tagger`, in place of annotator 2's built-in tagger."""
    reviews: str | None = None
    """Reviews to fit the screen of --fast to, as prep reads them. The first 8,000 are used."""


@dataclass(frozen=True, kw_only=True)
class BuildKnowledgeResult(Result):
    encoder: str
    glosses: int
    entries: int
    open_entries: int
    """The entries whose sign depends on the sentence."""


def build_knowledge(config: BuildKnowledgeConfig) -> BuildKnowledgeResult:
    """Build a knowledge pack, for another encoder or with every gloss."""
    from sentilare.knowledge.bounds import OPEN
    from sentilare.readers.reviews import ReviewStream
    from sentilare_prep.packs.build import build_pack

    texts = None
    if config.reviews:
        rows = ReviewStream([config.reviews], keep_empty=True)
        texts = list(islice((row.text for row in rows if isinstance(row, Review)), _SCREEN_REVIEWS))
    settings: dict[str, Any] = vars(config) | {"reviews": texts}
    pack = build_pack(**settings)
    return BuildKnowledgeResult(
        encoder=pack.encoder_name,
        glosses=pack.glosses,
        entries=len(pack.lexicon.entries),
        open_entries=int((pack.signs("paper") == OPEN).sum()),
    )


@dataclass(frozen=True, kw_only=True)
class TrainTaggerConfig:
    train: Path
    """CoNLL-U with Penn tags, such as en_ewt-ud-train.conllu. It may be gzipped."""
    out: Path
    """A new file, to pass to `knowledge build --tagger`."""
    dev: Path | None = None
    """A treebank to score the five coarse tags on, as written and in capitals."""
    dev_prefix: str = ""
    """Score only the sentences whose sent_id starts with this, such as `reviews`."""


@dataclass(frozen=True, kw_only=True)
class TrainTaggerResult(Result):
    figures: dict[str, float]
    """The counts of sentences and features and, with a dev file, the accuracies."""

    def to_dict(self) -> dict[str, Any]:
        return dict(self.figures)


def train_tagger(config: TrainTaggerConfig) -> TrainTaggerResult:
    """Train annotator 2's part-of-speech tagger on a treebank."""
    from sentilare_prep.packs.tagger_training import train_into

    return TrainTaggerResult(figures=train_into(**vars(config)))
