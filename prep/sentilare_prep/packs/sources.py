"""Reads SentiWordNet, and turns it into a pack's lexicon."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import nltk
import numpy as np

from sentilare.arrays import bounds_of
from sentilare.errors import SentilareError
from sentilare.knowledge.lexicon import WORDNET_POS, Lexicon
from sentilare.knowledge.pack import Pack

_SENTIWORDNET = "SentiWordNet_3.0.0.txt"


class Synset(NamedTuple):
    positive: int
    negative: int
    ranks: dict[str, int]
    """The entries that have this sense, each with its rank there."""
    gloss: str


def read_sentiwordnet(path: Path | None) -> list[Synset]:
    """Read SentiWordNet from a file or its folder, or with no path from NLTK's data."""
    if path is None:
        try:
            with nltk.corpus.sentiwordnet.open(_SENTIWORDNET) as file:
                content = file.read()
        except LookupError as error:
            raise SentilareError(
                f"NLTK's data has no SentiWordNet. Give --sentiwordnet the path of {_SENTIWORDNET}"
                ", or run `python -m nltk.downloader sentiwordnet`."
            ) from error
    else:
        path = path / _SENTIWORDNET if path.is_dir() else path
        try:
            content = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise SentilareError(f"{path} is not UTF-8 text: {error}.") from error
    synsets = list(_parse(content.split("\n"), path or _SENTIWORDNET))
    if not synsets:
        raise SentilareError(f"{path} holds no SentiWordNet rows.")
    return synsets


def _parse(lines: Iterable[str], place: object) -> Iterator[Synset]:
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        try:
            letter, _, positive, negative, terms, gloss = line.rstrip("\r").split("\t")
            senses = (term.rsplit("#", 1) for term in terms.split())
            ranks = {letter + lemma.lower(): int(rank) for lemma, rank in senses}
            scores = round(float(positive) * 1000), round(float(negative) * 1000)
            if letter not in set(WORDNET_POS) or min(ranks.values()) < 1:
                raise ValueError(line)
        except ValueError as error:
            raise SentilareError(
                f"{place}, line {number}: not a SentiWordNet row, which has tabs between a part "
                "of speech, an id, two scores, terms such as good#1, and a gloss."
            ) from error
        yield Synset(*scores, ranks, gloss.partition('"')[0].rstrip("; "))


def make_lexicon(synsets: list[Synset]) -> Lexicon:
    senses = defaultdict(list)
    for number, synset in enumerate(synsets):
        for entry, rank in synset.ranks.items():
            senses[entry].append((rank, number))
    entries = sorted(senses)
    rank, number = np.array([sense for entry in entries for sense in sorted(senses[entry])]).T
    return Lexicon(
        entries=entries,
        sense_bounds=bounds_of([len(senses[entry]) for entry in entries]).astype(np.int32),
        rank=rank.astype(np.int16),
        synset=number.astype(np.int32),
        positive=np.array([synset.positive for synset in synsets], np.int16),
        negative=np.array([synset.negative for synset in synsets], np.int16),
        irregular=Pack().lexicon.irregular,
    )
