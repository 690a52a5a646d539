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
from sentilare.inference.heads.head import ModelOutput
from sentilare.inference.predictor import Predictor
from sentilare.records import Example, Prediction, Span
from sentilare.tasks import JOINT, TERM_POLARITY, TERMS
from sentilare.text.cleaning import Cleaned
from sentilare.text.words import sentence_spans, split_words
from sentilare_eval.report.text import printable
from sentilare_training.recipes.sampling import text_key

Uncertainty = dict[str, float]
"""For each word of a sentence, the probability that the model is wrong about it."""

_FEWEST_WORDS, _MOST_WORDS = 3, 60
_REPEAT_WORTH = 0.4


def candidates(texts: Iterable[str], labelled: Collection[int], most: int) -> list[str]:
    """List distinct sentences, clean and on one line, whose `text_key` is not `labelled`."""
    found: dict[int, str] = {}
    for chunk in chunks(texts, 256):
        spans = sentence_spans(split_words(chunk)).tolist()
        written = [chunk[row][start:end] for row, start, end in spans]
        for original, clean in zip(written, Cleaned(written).texts, strict=True):
            sentence = printable(clean).strip()
            is_new = text_key(sentence) not in labelled and text_key(original) not in labelled
            if is_new and _FEWEST_WORDS <= len(sentence.split()) <= _MOST_WORDS:
                found.setdefault(text_key(sentence), sentence)
        if len(found) >= most:
            break
    return list(found.values())[:most]


def pick(model: Predictor, sentences: Sequence[str], count: int) -> dict[str, Prediction]:
    """Pick the sentences to label, the best first, each with the model's answer."""
    answers: list[Prediction] = []
    uncertainties: list[Uncertainty] = []
    shown = tqdm(sentences, "Judging", unit=" sentences", disable=None, leave=False)
    for chunk in chunks(shown, 256):
        examples = [Example(text=text) for text in chunk]
        for example, output in zip(examples, model.run(examples), strict=True):
            answers.append(model.answer(JOINT, example, output))
            uncertainties.append(_uncertainty(model, example.text, output, answers[-1]))
    return {sentences[index]: answers[index] for index in select_uncertain(uncertainties, count)}


def select_uncertain(uncertainties: Sequence[Uncertainty], count: int) -> list[int]:
    """Select greedily. A sentence's worth only falls, so one that leads when rescored is best."""
    uses = Counter(word for sentence in uncertainties for word in sentence)
    worth = {word: log1p(times) for word, times in uses.items()}

    def rank(index: int) -> tuple[float, int]:
        total = sum(unsure * worth[word] for word, unsure in uncertainties[index].items())
        return -total / sqrt(
            len(uncertainties[index]) or 1
        ), index  # A long one takes longer to label.

    queue = list(map(rank, range(len(uncertainties))))
    heapify(queue)
    picked: list[int] = []
    while queue and len(picked) < count:
        best = rank(heappop(queue)[1])
        if queue and best > queue[0]:
            heappush(queue, best)
            continue
        picked.append(best[1])
        for word, unsure in uncertainties[best[1]].items():
            worth[word] *= _REPEAT_WORTH ** min(1.0, 2 * unsure)
    return picked


def _uncertainty(
    model: Predictor, text: str, output: ModelOutput, answer: Prediction
) -> Uncertainty:
    words = output.encoded.words
    unsure = 1 - model.heads[TERMS].probabilities(output.logits[TERMS]).max(axis=1)
    for aspect in answer.aspects if TERM_POLARITY in model.heads else ():
        first, _ = overlapping(words, Span(aspect.start, aspect.end))
        unsure[first] = 1 - aspect.confidence
    found: Uncertainty = {}
    for (start, end), probability in zip(words.tolist(), unsure.tolist(), strict=True):
        word = text[start:end].casefold()
        found[word] = max(probability, found.get(word, 0.0))
    return found
