"""Raw reviews to answers, through a chain of fine-tuned models."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from statistics import fmean
from typing import Self

import pyarrow as pa

from sentilare.batching import chunks
from sentilare.errors import SentilareError
from sentilare.knowledge.annotator import Annotator
from sentilare.knowledge.identity import Identity
from sentilare.knowledge.tables import knowledge_table, tagged_table
from sentilare.knowledge.words import sentence_spans, split_words
from sentilare.models.spec import HEADER
from sentilare.predictor import Predictor, checked_text
from sentilare.records import (
    Analysis,
    Aspect,
    Category,
    Example,
    Prediction,
    Rejected,
    Review,
    Span,
)
from sentilare.stored.folder import read_header
from sentilare.tasks import NONE_CLASS

SENTIMENT, TERMS, TERM_POLARITY = "sentiment", "aspect-extraction", "aspect-polarity"
CATEGORIES, CATEGORY_POLARITY = "category-detection", "category-polarity"
CHAIN = (SENTIMENT, TERMS, TERM_POLARITY, CATEGORIES, CATEGORY_POLARITY)

_REVIEWS_AT_ONCE = 256


def find_models(places: Iterable[Path]) -> dict[str, Path]:
    """By task. A place is a model folder, or a folder of them from `finetune --task aspects`."""
    found: dict[str, Path] = {}
    for place in places:
        members = [place / task for task in CHAIN if (place / task).is_dir()]
        for folder in [place] if (place / HEADER).exists() or not members else members:
            spec = read_header(folder)[0]
            if spec.task not in CHAIN:
                raise SentilareError(
                    f"{folder} is {f'a {spec.task} model' if spec.task else 'not fine-tuned'}. "
                    f"An analysis takes models of these tasks: {', '.join(CHAIN)}."
                )
            if spec.task in found:
                raise SentilareError(
                    f"{found[spec.task]} and {folder} are both {spec.task} models."
                )
            found[spec.task] = folder
    if not found:
        raise SentilareError("An analysis needs at least one model.")
    if TERM_POLARITY in found and TERMS not in found:
        raise SentilareError(f"{found[TERM_POLARITY]} needs an {TERMS} model to find its terms.")
    judge = found.get(CATEGORY_POLARITY)
    if judge and CATEGORIES not in found and NONE_CLASS not in read_header(judge)[0].labels:
        raise SentilareError(f"{judge} needs a {CATEGORIES} model to find its categories.")
    return found


class Analyzer:
    def __init__(self, models: Mapping[str, Predictor]) -> None:
        self.models = models

    @classmethod
    def load(
        cls, folders: Mapping[str, Path], *, device: str | None = None, int8: bool = False
    ) -> Self:
        return cls({task: Predictor(at, device=device, int8=int8) for task, at in folders.items()})

    def analyze(self, rows: Iterable[str | Review | Rejected]) -> Iterator[Analysis]:
        if isinstance(rows, str):
            raise SentilareError(
                "`analyze` takes texts, not one text. Write `analyze([text], ...)`."
            )
        blanks = starmap(_blank, enumerate(rows))
        return (one for chunk in chunks(blanks, _REVIEWS_AT_ONCE) for one in self.complete(chunk))

    def complete(self, blanks: Sequence[Analysis]) -> list[Analysis]:
        """Fill in analyses that hold only their review."""
        readable = [blank for blank in blanks if blank.error is None]
        done = iter(_Round(self.models, [blank.text for blank in readable]).fill(readable))
        return [blank if blank.error else next(done) for blank in blanks]


def _blank(index: int, row: str | Review | Rejected) -> Analysis:
    if isinstance(row, Rejected):
        return Analysis(id=row.id, text="", error=str(row))
    if isinstance(row, Review):
        return Analysis(id=row.id, text=row.text, rating=row.rating, group=row.group)
    return Analysis(id=None, text=checked_text(row, index))


class _Round:
    """Some reviews on their way through the chain. Aspect models see a sentence at a time."""

    def __init__(self, models: Mapping[str, Predictor], texts: list[str]) -> None:
        self._models, self._texts = models, texts
        self._knowledge: dict[Identity, _Knowledge] = {}
        self._places = sentence_spans(split_words(texts)).tolist()
        self._sentences = [Example(text=texts[row][start:end]) for row, start, end in self._places]

    def fill(self, blanks: Sequence[Analysis]) -> Iterator[Analysis]:
        overall = self._ask(SENTIMENT, [Example(text=text) for text in self._texts])
        aspects, categories = self._aspects(), self._categories()
        for row, (blank, verdict) in enumerate(zip(blanks, overall, strict=True)):
            verdict = verdict if blank.text.strip() else None  # No words hold no sentiment.
            yield replace(
                blank,
                sentiment=str(verdict.label) if verdict else None,
                confidence=verdict.confidence if verdict else None,
                aspects=tuple(aspects[row]),
                categories=tuple(categories[row]),
            )

    def _aspects(self) -> dict[int, list[Aspect]]:
        found = [
            (index, aspect)
            for index, answer in enumerate(self._ask(TERMS, self._sentences))
            for aspect in (answer.aspects if answer else ())
        ]
        asked = [replace(self._sentences[i], span=Span(a.start, a.end)) for i, a in found]
        aspects = defaultdict(list)
        for (index, aspect), verdict in zip(found, self._ask(TERM_POLARITY, asked), strict=True):
            row, offset, _ = self._places[index]
            if verdict:
                confidence = verdict.probabilities[str(verdict.label)]
                aspect = replace(aspect, polarity=str(verdict.label), confidence=confidence)
            aspects[row].append(
                replace(aspect, start=aspect.start + offset, end=aspect.end + offset)
            )
        return aspects

    def _categories(self) -> dict[int, list[Category]]:
        found = [
            (index, name, chance)
            for index, answer in enumerate(self._ask(CATEGORIES, self._sentences))
            for name, chance in self._candidates(answer)
        ]
        asked = [replace(self._sentences[index], category=name) for index, name, _ in found]
        mentions = defaultdict(list)
        verdicts = self._ask(CATEGORY_POLARITY, asked)
        for (index, name, chance), verdict in zip(found, verdicts, strict=True):
            if not verdict or verdict.label != NONE_CLASS:
                mentions[self._places[index][0], name].append((chance, verdict))
        categories = defaultdict(list)
        for (row, name), answers in sorted(mentions.items()):
            categories[row].append(_category(name, answers))
        return categories

    def _candidates(self, detected: Prediction | None) -> list[tuple[str, float]]:
        if detected:
            assert isinstance(detected.label, frozenset)
            return [pair for pair in detected.probabilities.items() if pair[0] in detected.label]
        judge = self._models.get(CATEGORY_POLARITY)
        return [(name, 1.0) for name in judge.spec.categories] if judge else []

    def _ask(self, task: str, examples: list[Example]) -> list[Prediction | None]:
        """None where there is no such model, or it cannot take the example."""
        model = self._models.get(task)
        if model is None or not examples:
            return [None] * len(examples)
        identity = model.annotator.identity
        if identity not in self._knowledge:
            self._knowledge[identity] = _Knowledge(model.annotator, self._texts)
        answers = model.answers(examples, self._knowledge[identity].table)
        return [answer if isinstance(answer, Prediction) else None for answer in answers]


class _Knowledge:
    """Reviews are annotated once for all models. A sentence's knowledge is part of its review's."""

    def __init__(self, annotator: Annotator, texts: list[str]) -> None:
        self._annotator = annotator
        whole = annotator.annotate(texts)
        sentences = whole.by_sentence()
        self._known = pa.concat_tables([tagged_table(whole), tagged_table(sentences)])
        self._rows = {text: row for row, text in enumerate([*texts, *sentences.texts])}

    def table(self, texts: list[str]) -> pa.Table:
        if new := [text for text in texts if text not in self._rows]:
            self._rows |= {text: len(self._known) + row for row, text in enumerate(new)}
            self._known = pa.concat_tables([self._known, knowledge_table(self._annotator, new)])
        return self._known.take([self._rows[text] for text in texts])


def _category(name: str, mentions: list[tuple[float, Prediction | None]]) -> Category:
    """Over a review's sentences, the polarity with the highest mean probability."""
    verdicts = [verdict.probabilities for _, verdict in mentions if verdict]
    if not verdicts:
        return Category(category=name, confidence=max(chance for chance, _ in mentions))
    means = {
        label: fmean(v[label] for v in verdicts) for label in verdicts[0] if label != NONE_CLASS
    }
    polarity = max(means, key=means.__getitem__)
    return Category(category=name, polarity=polarity, confidence=means[polarity])
