"""Examples to token sequences, in the input formats of SentiLARE's Table 1."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from sentilare.arrays import Array
from sentilare.errors import SentilareError
from sentilare.knowledge.tables import annotations_table
from sentilare.models import codes
from sentilare.models.aspect_vectors import AspectVectors, aspect_words
from sentilare.models.spec import ModelSpec
from sentilare.models.subwords import Pieces, Subwords
from sentilare.records import Example, Span
from sentilare.tasks import TASKS

Annotate = Callable[[list[str]], pa.Table]
"""Gives texts the corpus's columns of knowledge."""


class UnusableExample(SentilareError):
    """A fault of one example, which need not stop the others."""


@dataclass(frozen=True)
class Input:
    """One sequence for the encoder."""

    codes: Array
    focus: Array = field(default_factory=lambda: np.zeros(1, np.int64))
    """The tokens whose states the head reads."""
    spans: Array | None = None
    """For tagging, the characters that each token of `focus` answers for."""
    vector: Array | None = None
    """For BERT-IL, the aspect's GloVe vector."""
    frozen: Array | None = None
    """For BERT-IL, what its frozen layers made of the sequence, once that is known."""


@dataclass(frozen=True)
class Encoded:
    inputs: list[Input]
    """A window of a long text each, or a choice each."""
    too_long: bool


def texts_of(example: Example, task: str) -> list[str]:
    """The texts whose knowledge an example needs."""
    kind = TASKS[task].input
    others = {
        "text": [],
        "term": [] if example.span else None,
        "category": example.category and [f"{example.target or ''} {example.category}"],
        "pair": None if example.pair is None else [example.pair],
        "choices": list(example.choices) or None,
    }[kind]
    if not isinstance(others, list):
        needed = "span" if kind == "term" else kind
        raise UnusableExample(f"{task} needs an example's `{needed}` as well as its text.")
    return [example.text, *([" ".join(aspect_words(others[0]))] if kind == "category" else others)]


class ExampleEncoder:
    def __init__(
        self, spec: ModelSpec, subwords: Subwords, vectors: AspectVectors | None = None
    ) -> None:
        assert spec.task
        self._spec, self._task, self._vectors = spec, TASKS[spec.task], vectors
        self.subwords, self._template = subwords, subwords.template
        self._marks = subwords.plain(" ["), subwords.plain(" ]")

    def encode(
        self,
        examples: Sequence[Example],
        annotate: Annotate,
        *,
        windows: bool = True,
    ) -> list[Encoded]:
        """Without `windows`, a text with one label is cut at the limit, as in training."""
        needed = [texts_of(example, self._task.name) for example in examples]
        # The knowledge in the authors' files suits their weights, and no others.
        given = {e.text: e.annotation for e in examples if e.annotation and self._spec.spaced_words}
        new = list(dict.fromkeys(text for texts in needed for text in texts if text not in given))
        split = self.subwords.split_each(annotate(new)) if new else []
        split += self.subwords.split_each(annotations_table([*given.values()])) if given else []
        pieces = dict(zip([*new, *given], split, strict=True))
        return [
            self._encode(example, [pieces[text] for text in texts], windows)
            for example, texts in zip(examples, needed, strict=True)
        ]

    def _encode(self, example: Example, parts: list[Pieces], windows: bool) -> Encoded:
        text, *others = parts
        if self._task.input == "term":
            assert example.span
            return self._term(example.text, example.span, text)
        if self._task.input in ("pair", "choices"):
            room = self._room(pair=True)
            inputs = [Input(self._pair(text.codes, other.codes, room)) for other in others]
            return Encoded(inputs, any(len(text.codes) + len(o.codes) > room for o in others))
        room = self._room(pair=bool(others)) - sum(len(other.codes) for other in others)
        if room < 1:
            raise _aspect_too_long(example.category, self._spec.max_length)
        whole = windows or self._task.output == "tags"
        cuts = list(_windows(text.codes, room)) if whole else [slice(0, room)]
        if others:
            inputs = [self._category(example, others[0].codes, text.codes[cut]) for cut in cuts]
        elif self._task.output == "tags":
            inputs = [self._tagging(example.text, text, cut) for cut in cuts]
        else:
            inputs = [Input(self._template.join(text.codes[cut])) for cut in cuts]
        return Encoded(inputs, len(text.codes) > room)

    def _vector(self, aspect: str) -> Array | None:
        return self._vectors.of(aspect) if self._vectors else None

    def _room(self, pair: bool) -> int:
        return self._spec.max_length - self._template.overhead(pair)

    def _pair(self, first: Array, second: Array, room: int) -> Array:
        """The longer of the two is cut first."""
        first = first[: max(room // 2, room - len(second))]
        return self._template.join(first, second[: room - len(first)])

    def _term(self, text: str, span: Span, pieces: Pieces) -> Encoded:
        if not 0 <= span.start < span.end <= len(text):
            raise UnusableExample(f"The span {span.start}:{span.end} is not within {text[:60]!r}.")
        starts, ends = pieces.spans.T
        inside = np.flatnonzero((ends > span.start) & (starts < span.end))
        # A tokenizer can drop every character of a term.
        first = inside[0] if len(inside) else int(np.searchsorted(starts, span.start))
        last = inside[-1] + 1 if len(inside) else first
        before, term, after = np.split(pieces.codes, [first, last])

        pair = self._spec.bert_il is None
        marked = pair and self._spec.mark_mention
        mention = np.concatenate([self._marks[0], term, self._marks[1]]) if marked else term
        room = self._room(pair) - len(mention) - pair * len(term)
        if room < 0:
            raise _aspect_too_long(text[span.start : span.end], self._spec.max_length)
        left = min(len(before), max(room // 2, room - len(after)))
        sentence = np.concatenate([before[len(before) - left :], mention, after[: room - left]])
        too_long = len(before) + len(after) > room
        if pair:
            return Encoded([Input(self._template.join(term, sentence))], too_long)
        focus = len(self._template.opening) + left + np.arange(max(1, len(term)))
        vector = self._vector(text[span.start : span.end])
        return Encoded([Input(self._template.join(sentence), focus, vector=vector)], too_long)

    def _category(self, example: Example, category: Array, sentence: Array) -> Input:
        if self._spec.bert_il is None:
            return Input(self._template.join(category, sentence))
        tokens = self._template.join(sentence, category)
        focus = len(tokens) - len(self._template.closing) - 1 - np.arange(max(1, len(category)))
        return Input(tokens, focus, vector=self._vector(example.category or ""))

    def _tagging(self, text: str, pieces: Pieces, window: slice) -> Input:
        """A tag for each word, and for each part of one such as "food/service"."""
        focus: list[int] = []
        spans: list[list[int]] = []
        begins = codes.has(pieces.codes[window], codes.BEGINS_WORD).tolist()
        for index, (start, end) in enumerate(pieces.spans[window].tolist()):
            start = end - len(text[start:end].lstrip())
            if start == end:
                continue
            continues = not begins[index] and text[start - 1 : start + 1].isalnum()
            if spans and (continues or start < spans[-1][1]):  # Bytes of one character overlap.
                spans[-1][1] = max(spans[-1][1], end)
            else:
                focus.append(len(self._template.opening) + index)
                spans.append([start, end])
        tokens = self._template.join(pieces.codes[window])
        return Input(tokens, np.array(focus, np.int64), np.array(spans, np.int64).reshape(-1, 2))


def _windows(tokens: Array, room: int) -> Iterator[slice]:
    """Cover the tokens with windows that end between sentences, or else between words."""
    start = 0
    while len(tokens) - start > room:
        ahead = tokens[start + 1 : start + room + 1]
        for flag in (codes.BEGINS_SENTENCE, codes.BEGINS_WORD):
            if len(breaks := np.flatnonzero(codes.has(ahead, flag))):
                break
        end = start + (int(breaks[-1]) + 1 if len(breaks) else room)
        yield slice(start, end)
        start = end
    yield slice(start, len(tokens))


def _aspect_too_long(aspect: str | None, limit: int) -> UnusableExample:
    return UnusableExample(
        f"The aspect {(aspect or '')[:60]!r} does not fit in {limit} tokens, and is never cut. "
        "Shorten it, or train with a larger --max-length."
    )
