"""`annotate` and `knowledge build`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import tyro

from sentilare.knowledge.identity import DEFAULT_ENCODER
from sentilare_cli.results import Reporting, Switch
from sentilare_prep.config import KnowledgeOptions


@dataclass(frozen=True, kw_only=True)
class Annotate(Reporting, KnowledgeOptions):
    """Show each word's part of speech and polarity."""

    text: tyro.conf.Positional[str]
    """The text, in quotes."""
    explain: Switch = False
    """Also show each word's senses, and the attention on them."""

    def run(self) -> None:
        from sentilare.knowledge.annotator import Annotator
        from sentilare.knowledge.explain import explain_words
        from sentilare.knowledge.pack import Pack
        from sentilare_cli.word_display import show_senses, show_words

        annotator = Annotator(Pack(self.knowledge), self.attention, fast=self.fast)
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

    def run(self) -> None:
        from sentilare.knowledge.bounds import OPEN
        from sentilare.knowledge.build import build_pack

        pack = build_pack(
            self.out,
            encoder=self.encoder,
            sentiwordnet=self.sentiwordnet,
            all_senses=self.all_senses,
            gloss_text=self.gloss_text,
        )
        open_entries = int((pack.signs("paper") == OPEN).sum())
        counts = {"entries": len(pack.lexicon.entries), "open_entries": open_entries}
        self.report({"encoder": pack.encoder_name, "glosses": pack.glosses, **counts})
