"""`annotate`, and the `knowledge` commands."""

import json
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

import tyro

from sentilare import Review, read_reviews
from sentilare.knowledge.identity import DEFAULT_ENCODER, DEFAULT_VERSION, Version
from sentilare_cli.results import Reporting, Switch
from sentilare_prep.config import KnowledgeOptions

_SCREEN_REVIEWS = 8000


@dataclass(frozen=True, kw_only=True)
class Annotate(Reporting, KnowledgeOptions):
    """Show each word's part of speech and polarity."""

    text: tyro.conf.Positional[str]
    """The text, in quotes."""
    annotator: Version = DEFAULT_VERSION
    """2 is made for reviews. 1 splits and tags as NLTK does."""
    explain: Switch = False
    """Also show each word's senses, and the attention on them."""

    def run(self) -> None:
        from sentilare.knowledge.annotator import Annotator
        from sentilare.knowledge.explain import explain_words
        from sentilare.knowledge.pack import Pack
        from sentilare_cli.word_display import show_senses, show_words

        annotator = Annotator(
            Pack(self.knowledge), self.attention, fast=self.fast, version=self.annotator
        )
        explained = explain_words(annotator, self.text)
        if self.json:
            words = [asdict(one) for one in explained]
            words = [{**one.pop("word"), **(one if self.explain else {})} for one in words]
            print(json.dumps({"text": self.text, "words": words}))
            return
        show_words([one.word for one in explained])
        if self.explain:
            show_senses(explained)


@dataclass(frozen=True, kw_only=True)
class KnowledgeBuild(Reporting):
    """Build a knowledge pack, for another encoder or with every gloss."""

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

    def run(self) -> None:
        from sentilare.knowledge.bounds import OPEN
        from sentilare_prep.packs.build import build_pack

        pack = build_pack(
            self.out,
            encoder=self.encoder,
            sentiwordnet=self.sentiwordnet,
            all_senses=self.all_senses,
            gloss_text=self.gloss_text,
            tagger=self.tagger,
            reviews=_sample(self.reviews) if self.reviews else None,
        )
        open_entries = int((pack.signs("paper") == OPEN).sum())
        counts = {"entries": len(pack.lexicon.entries), "open_entries": open_entries}
        self.report({"encoder": pack.encoder_name, "glosses": pack.glosses, **counts})


def _sample(place: str) -> list[str]:
    texts = (row.text for row in read_reviews(place) if isinstance(row, Review))
    return list(islice(texts, _SCREEN_REVIEWS))


@dataclass(frozen=True, kw_only=True)
class TrainTagger(Reporting):
    """Train annotator 2's part-of-speech tagger on a treebank."""

    train: tyro.conf.Positional[Path]
    """CoNLL-U with Penn tags, such as en_ewt-ud-train.conllu. It may be gzipped."""
    out: Path
    """A new file, to pass to `knowledge build --tagger`."""
    dev: Path | None = None
    """A treebank to score the five coarse tags on, as written and in capitals."""
    dev_prefix: str = ""
    """Score only the sentences whose sent_id starts with this, such as `reviews`."""

    def run(self) -> None:
        from sentilare_prep.packs.tagger_training import train_into

        self.report(train_into(self.out, self.train, self.dev, self.dev_prefix))
