"""Which sentences would teach a model most: those with common words that it is unsure of.

A word counts for less each time that a pick has it, which keeps the picks varied.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from heapq import heapify, heappop, heappush
from math import log1p, sqrt

from tqdm import tqdm

from sentilare.batching import chunks
from sentilare.inference.encoding import overlapping
from sentilare.inference.predictor import Known, Predictor
from sentilare.models.inference import Reading
from sentilare.records import Example, Prediction, Span
from sentilare.tasks import JOINT, TERM_POLARITY, TERMS
from sentilare.text.cleaning import Cleaned
from sentilare.text.words import sentence_spans, split_words
from sentilare_eval.report.text import printable
from sentilare_training.recipes.sampling import text_key

Doubts = dict[str, float]
"""For each word of a sentence, the chance that the model is wrong about it."""

_FEWEST_WORDS, _MOST_WORDS = 3, 60
_REPEAT_WORTH = 0.4


def candidates(texts: Iterable[str], labelled: Collection[int], most: int) -> list[str]:
    """Distinct sentences, clean and on one line, whose `text_key` is not among the `labelled`."""
    found: dict[int, str] = {}
    for some in chunks(texts, 256):
        spans = sentence_spans(split_words(some)).tolist()
        written = [some[row][start:end] for row, start, end in spans]
        for original, clean in zip(written, Cleaned(written).texts, strict=True):
            sentence = printable(clean).strip()
            is_new = text_key(sentence) not in labelled and text_key(original) not in labelled
            if is_new and _FEWEST_WORDS <= len(sentence.split()) <= _MOST_WORDS:
                found.setdefault(text_key(sentence), sentence)
        if len(found) >= most:
            break
    return list(found.values())[:most]


def pick(model: Predictor, sentences: Sequence[str], count: int) -> dict[str, Prediction]:
    """The best first, each with the model's answer."""
    answers: list[Prediction] = []
    doubts: list[Doubts] = []
    shown = tqdm(sentences, "Judging", unit=" sentences", disable=None, leave=False)
    for some in chunks(shown, 256):
        known: Known = {}
        answers += model.predict_and_count_long([Example(text=t) for t in some], JOINT, known)[0]
        for text, answer in zip(some, answers[-len(some) :], strict=True):
            doubts.append(_doubts(model, text, known[text], answer))
    return {sentences[index]: answers[index] for index in most_doubted(doubts, count)}


def most_doubted(doubts: Sequence[Doubts], count: int) -> list[int]:
    """Greedily. A sentence's worth only falls, so one that still leads when rescored is best."""
    uses = Counter(word for sentence in doubts for word in sentence)
    worth = {word: log1p(times) for word, times in uses.items()}

    def rank(index: int) -> tuple[float, int]:
        total = sum(doubt * worth[word] for word, doubt in doubts[index].items())
        return -total / sqrt(len(doubts[index]) or 1), index  # A long one takes longer to label.

    queue = list(map(rank, range(len(doubts))))
    heapify(queue)
    picked: list[int] = []
    while queue and len(picked) < count:
        best = rank(heappop(queue)[1])
        if queue and best > queue[0]:
            heappush(queue, best)
            continue
        picked.append(best[1])
        for word, doubt in doubts[best[1]].items():
            worth[word] *= _REPEAT_WORTH ** min(1.0, 2 * doubt)
    return picked


def _doubts(model: Predictor, text: str, reading: Reading, answer: Prediction) -> Doubts:
    words = reading.encoded.words
    doubt = 1 - model.heads[TERMS].chances(reading.logits[TERMS]).max(axis=1)
    for aspect in answer.aspects if TERM_POLARITY in model.heads else ():
        first, _ = overlapping(words, Span(aspect.start, aspect.end))
        doubt[first] = 1 - aspect.confidence
    found: Doubts = {}
    for (start, end), chance in zip(words.tolist(), doubt.tolist(), strict=True):
        word = text[start:end].casefold()
        found[word] = max(chance, found.get(word, 0.0))
    return found
