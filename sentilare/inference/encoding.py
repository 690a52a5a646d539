"""Turns examples into token sequences, in the input formats of SentiLARE's Table 1."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from sentilare.arrays import Array
from sentilare.errors import SentilareError
from sentilare.inference import codes
from sentilare.inference.aspect_vectors import AspectVectors, aspect_words
from sentilare.inference.spec import ModelSpec
from sentilare.inference.subwords import Pieces, Subwords
from sentilare.knowledge.tables import annotations_table
from sentilare.records import Example, Span
from sentilare.tasks import InputKind
from sentilare.text.cleaning import Cleaned

Annotate = Callable[[list[str]], pa.Table]
"""Gives texts the corpus's columns of knowledge."""
_NO_SPANS = np.empty((0, 2), np.int64)


class UnusableExample(SentilareError):
    """A fault of one example, which need not stop the others."""


@dataclass
class Input:
    """One sequence for the encoder."""

    codes: Array
    first_tokens: Array = field(default_factory=lambda: np.empty(0, np.int64))
    """For tagging, each word's first token."""
    words: Array = field(default_factory=lambda: _NO_SPANS)
    """For tagging, the characters that each of `first_tokens` answers for."""
    sentence_starts: Array = field(default_factory=lambda: np.empty(0, bool))
    """For tagging, whether no term may run from the word before into each of `words`."""
    pieces: Array = field(default_factory=lambda: _NO_SPANS)
    """For tagging, the characters of each token that is not special."""
    first_piece: int = 0
    """The token at which `pieces` begin."""
    aspect: Array | None = None
    """For BERT-IL, the aspect's first token and the one past its last."""
    vector: Array | None = None
    """For BERT-IL, the aspect's GloVe vector."""
    frozen: Array | None = None
    """For BERT-IL, what its frozen layers made of the sequence, once that is known."""


@dataclass(frozen=True)
class Encoded:
    """An example as the encoder's inputs."""

    inputs: list[Input]
    """A window of a long text each, or a choice each."""
    too_long: bool

    @cached_property
    def words(self) -> Array:
        return np.concatenate([window.words for window in self.inputs])

    @cached_property
    def pieces(self) -> Array:
        return np.concatenate([window.pieces for window in self.inputs])

    def span(self, first: int, last: int) -> Span:
        """Give the characters of a half-open run of `words`."""
        return Span(int(self.words[first, 0]), int(self.words[last - 1, 1]))


def overlapping(spans: Array, span: Span) -> tuple[int, int]:
    """Find the half-open range of the ordered `spans` that overlap `span`."""
    first = bisect_right(spans[:, 1], span.start)
    return first, max(first, bisect_left(spans[:, 0], span.end))


def checked_span(example: Example) -> Span:
    """Give an example's span, which must lie within its text."""
    span, text = example.span, example.text
    if span is None:
        raise UnusableExample("aspect-polarity needs an example's `span` as well as its text.")
    if not 0 <= span.start < span.end <= len(text):
        raise UnusableExample(f"The span {span.start}:{span.end} is not within {text[:60]!r}.")
    return span


def _texts_of(example: Example, task: str, kind: InputKind) -> list[str]:
    """List the texts whose knowledge an example needs."""
    others = {
        "term": [] if example.span else None,
        "category": example.category and [f"{example.target or ''} {example.category}"],
        "pair": None if example.pair is None else [example.pair],
        "choices": list(example.choices) or None,
    }.get(kind, [])
    if not isinstance(others, list):
        needed = "span" if kind == "term" else kind
        raise UnusableExample(f"{task} needs an example's `{needed}` as well as its text.")
    return [example.text, *([" ".join(aspect_words(others[0]))] if kind == "category" else others)]


class ExampleEncoder:
    """Encodes examples in a model's kind of input."""

    def __init__(
        self, spec: ModelSpec, subwords: Subwords, vectors: AspectVectors | None = None
    ) -> None:
        assert spec.task
        self._spec, self._task, self._vectors = spec, spec.task, vectors
        self._kind, self.tags_words = spec.input, spec.input in ("words", "sentence")
        self.subwords, self._template = subwords, subwords.template
        self._marks = subwords.plain(" ["), subwords.plain(" ]")

    def key(self, example: Example) -> Hashable:
        """Give a value that is equal for examples whose inputs are the same."""
        if self.tags_words or self._kind == "text":
            return example.text
        aspect = example.span, example.category, example.target
        return example.text, aspect, example.pair, tuple(example.choices)

    def encode(
        self,
        examples: Sequence[Example],
        annotate: Annotate,
        *,
        windows: bool = True,
    ) -> list[Encoded]:
        """Encode each example. Without `windows`, a long text with one label is cut."""
        needed = [_texts_of(example, self._task, self._kind) for example in examples]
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
        if self._kind == "term":
            return self._term(example.text, checked_span(example), text)
        if self._kind in ("pair", "choices"):
            room = self._room(pair=True)
            inputs = [Input(self._pair(text.codes, other.codes, room)) for other in others]
            return Encoded(inputs, any(len(text.codes) + len(o.codes) > room for o in others))
        room = self._room(pair=bool(others)) - sum(len(other.codes) for other in others)
        if room < 1:
            raise _aspect_too_long(example.category, self._spec.max_length)
        whole = windows or self.tags_words
        cuts = list(_windows(text.codes, room)) if whole else [slice(0, room)]
        if others:
            inputs = [self._category(example, others[0].codes, text.codes[cut]) for cut in cuts]
        elif self.tags_words:
            cleaned = self.subwords.cleaned(example.text)
            inputs = [self._tagging(example.text, cleaned, text, cut) for cut in cuts]
        else:
            inputs = [Input(self._template.join(text.codes[cut])) for cut in cuts]
        return Encoded(inputs, len(text.codes) > room)

    def _vector(self, aspect: str) -> Array | None:
        if not self._vectors:
            return None
        cleaned = self.subwords.cleaned(aspect)
        return self._vectors.of(cleaned.texts[0] if cleaned else aspect)

    def _room(self, pair: bool) -> int:
        return self._spec.max_length - self._template.overhead(pair)

    def _pair(self, first: Array, second: Array, room: int) -> Array:
        """Join two texts, cutting the longer first."""
        first = first[: max(room // 2, room - len(second))]
        return self._template.join(first, second[: room - len(first)])

    def _term(self, text: str, span: Span, pieces: Pieces) -> Encoded:
        # A tokenizer can drop every character of a term, which is then empty.
        before, term, after = np.split(pieces.codes, overlapping(pieces.spans, span))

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
        aspect = len(self._template.opening) + left + np.array([0, max(1, len(term))])
        vector = self._vector(text[span.start : span.end])
        return Encoded(
            [Input(self._template.join(sentence), aspect=aspect, vector=vector)], too_long
        )

    def _category(self, example: Example, category: Array, sentence: Array) -> Input:
        if self._spec.bert_il is None:
            return Input(self._template.join(category, sentence))
        tokens = self._template.join(sentence, category)
        aspect = len(tokens) - len(self._template.closing) - np.array([max(1, len(category)), 0])
        return Input(tokens, aspect=aspect, vector=self._vector(example.category or ""))

    def _tagging(self, text: str, cleaned: Cleaned | None, pieces: Pieces, window: slice) -> Input:
        """Find the words to tag, and the parts of one such as "food/service"."""
        text = cleaned.texts[0] if cleaned else text
        first_tokens: list[int] = []
        spans: list[list[int]] = []
        # A joint model's words follow from the characters alone, so it can be served without us.
        flagged = codes.has(pieces.codes[window], codes.BEGINS_WORD)
        begins = (flagged & (self._kind == "words")).tolist()
        for index, (start, end) in enumerate(pieces.shown_spans[window].tolist()):
            start = end - len(text[start:end].lstrip())
            if start == end:
                continue
            continues = not begins[index] and text[start - 1 : start + 1].isalnum()
            if spans and (continues or start < spans[-1][1]):  # Bytes of one character overlap.
                spans[-1][1] = max(spans[-1][1], end)
            else:
                first_tokens.append(len(self._template.opening) + index)
                spans.append([start, end])
        words, firsts = np.array(spans, np.int64).reshape(-1, 2), np.array(first_tokens, np.int64)
        if cleaned:
            words = np.stack(cleaned.original_spans(np.zeros_like(firsts), *words.T), 1)
        tokens = self._template.join(pieces.codes[window])
        # The models of annotator 1 keep the answers that they always gave.
        starts = codes.has(tokens[firsts], codes.BEGINS_SENTENCE) & self._spec.annotator.cleans
        return Input(
            tokens,
            firsts,
            words=words,
            sentence_starts=starts,
            pieces=pieces.spans[window],
            first_piece=len(self._template.opening),
        )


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
