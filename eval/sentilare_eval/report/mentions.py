"""Reads an analysis as mentions: its terms, and its sentences that judge without naming one."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sentilare.mention_table import enclosing_sentence
from sentilare.records import Analysis, Polarity, Sentence
from sentilare_eval.report.privacy import is_blotted
from sentilare_eval.report.subjects import without_subject
from sentilare_eval.report.text import lemma, readable, sentence_around, shorten, spelling

TERM = 0
"""The kind of a term's mention. That of a sentence's is its polarity."""

_SENTENCE_LENGTH = 200


class Mention(NamedTuple):
    kind: int
    key: str
    spelled: str
    polarity: str | None
    side: int
    confidence: float
    start: int
    end: int
    sentence_start: int
    sentence_end: int


@dataclass(frozen=True, kw_only=True)
class Rules:
    """How analyses are read into mentions."""

    min_confidence: float
    sentiment_sides: Mapping[str, int]
    polarity_sides: Mapping[str, int]
    empty_terms: Collection[str]
    """Lemmas that name nothing in particular, so that their sentences have to speak for them."""
    subjects: tuple[str, ...]
    """Those of them that name what is reviewed."""


def find_mentions(review: Analysis, text: str, rules: Rules) -> list[Mention]:
    """List a review's mentions in order. `text` is its text with personal details blotted."""
    terms = list(_terms(review, text, rules))
    opinions = [term for term in terms if term.side]
    named = {term.sentence_start for term in opinions if term.key not in rules.empty_terms}
    # "This product burned my scalp" is a complaint even where sentences are not judged.
    unnamed = {term.sentence_start: term for term in opinions}
    for sentence in _judged_sentences(review, has_opinions=bool(opinions)):
        side = rules.sentiment_sides.get(sentence.sentiment or "", Polarity.NEUTRAL)
        confidence = sentence.confidence or 0.0
        if side and confidence >= rules.min_confidence:
            place = (sentence.start, sentence.end) * 2
            unnamed[sentence.start] = Mention(
                side, "", "", sentence.sentiment, side, confidence, *place
            )
    rest = (mention for start, mention in unnamed.items() if start not in named)
    wholes = (_whole_sentence(text, mention, rules.subjects) for mention in rest)
    sentences = [whole for whole in wholes if any(map(str.isalpha, whole.spelled))]
    return sorted(terms + sentences, key=lambda mention: mention.start)


def text_digest(text: str) -> bytes:
    """Hash a text, alike for those that differ only in case and spacing."""
    words = " ".join(text.casefold().split())
    return hashlib.blake2b(f"\n{words}".encode(), digest_size=8).digest()


def _terms(review: Analysis, text: str, rules: Rules) -> Iterator[Mention]:
    for aspect in review.aspects:
        if aspect.confidence < rules.min_confidence or is_blotted(text[aspect.start : aspect.end]):
            continue
        stored = enclosing_sentence(review, aspect)
        around = stored or sentence_around(text, aspect.start, aspect.end)
        spelled = spelling(aspect.term)
        side = rules.polarity_sides.get(aspect.polarity or "", Polarity.NEUTRAL)
        verdict = aspect.polarity, side, aspect.confidence
        yield Mention(TERM, lemma(spelled), spelled, *verdict, aspect.start, aspect.end, *around)


def _judged_sentences(review: Analysis, *, has_opinions: bool) -> Iterable[Sentence]:
    """Where only whole reviews were judged, a short one that names nothing is its own sentence."""
    if any(sentence.sentiment for sentence in review.sentences):
        return review.sentences
    if has_opinions or len(review.text) > _SENTENCE_LENGTH:
        return ()
    end = len(review.text)
    return [Sentence(start=0, end=end, sentiment=review.sentiment, confidence=review.confidence)]


def _whole_sentence(text: str, mention: Mention, subjects: tuple[str, ...]) -> Mention:
    start, end = mention.sentence_start, mention.sentence_end
    spelled = without_subject(shorten(readable(text[start:end]), _SENTENCE_LENGTH), subjects)
    key = text_digest(spelled).hex()
    return mention._replace(kind=mention.side, key=key, spelled=spelled, start=start, end=end)
