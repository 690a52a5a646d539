"""Masks a whole step's examples at once, so that ranks and micro-batches change nothing."""

from dataclasses import dataclass

import numpy as np

from sentilare.arrays import Array, bounds_of, group_of, ranges
from sentilare.inference import codes
from sentilare.inference.batch import PackedBatch, Rows, pack_tokens
from sentilare.inference.subwords import Template
from sentilare.models.batch import Batch, to_tensors
from sentilare.records import Polarity

_MASKED, _REPLACED = 0.8, 0.1


@dataclass(frozen=True, kw_only=True)
class MaskedBatch:
    original: Array
    tokens: Array
    lengths: Array
    is_target: Array
    """Per token."""
    rating_input: Array
    """Per token, its row of the rating table."""
    rating_target: Array
    """Per example. -1 unless it has late supervision."""

    def micro_batch(self, examples: Array) -> Batch:
        """Pack some examples. An empty share runs one at no weight, as every rank must run."""
        weight = float(len(examples) > 0)
        examples = examples if len(examples) else np.array([self.lengths.argmin()])
        lengths, rating_target = self.lengths[examples], self.rating_target[examples]
        places = ranges(bounds_of(self.lengths)[examples], lengths)
        targets, late = np.flatnonzero(self.is_target[places]), rating_target >= 0
        keep = np.concatenate([targets, bounds_of(lengths)[:-1][late]])
        answers = self.original[places[targets]]

        def rows(first: int, target: Array, count: int) -> Rows[Array]:
            kept = first + np.arange(len(target))[:, None]
            return Rows(kept, kept >= 0, target, np.array(weight / max(1, count), np.float32))

        word_targets = {"word": codes.ids, "pos": codes.pos, "polarity": codes.polarity_row}
        words, rated = int(self.is_target.sum()), int((self.rating_target >= 0).sum())
        heads = {name: rows(0, part(answers), words) for name, part in word_targets.items()}
        heads["rating"] = rows(len(targets), rating_target[late], rated)
        tokens = pack_tokens(self.tokens[places], lengths)
        tokens = tokens._replace(rating=self.rating_input[places])
        batch: Batch = to_tensors(PackedBatch(tokens, keep, heads))
        return batch


@dataclass(frozen=True, kw_only=True)
class Masker:
    template: Template
    mask_id: int
    ordinary_ids: Array
    """The tokens that a word can be replaced by."""
    ratings: tuple[float, ...]
    early_fusion: float
    mask_polar: float
    mask_other: float

    def mask(self, store: Array, passages: Array, random: np.random.Generator) -> MaskedBatch:
        counts = passages["length"]
        content = store[ranges(passages["start"], counts)]
        shown, is_target = self._mask_words(content, counts, random)
        early, late = self._early_and_late(passages["rating"], random)

        opening, closing = self.template.opening, self.template.closing
        lengths = counts + len(opening) + len(closing)
        places = ranges(bounds_of(lengths)[:-1] + len(opening), counts)
        is_special = np.ones(lengths.sum(), bool)
        is_special[places] = False
        specials = np.tile(np.concatenate([opening, closing]), len(counts))

        def framed(values: Array, frame: Array | int) -> Array:
            whole = np.empty(len(is_special), values.dtype)
            whole[places], whole[is_special] = values, frame
            return whole

        return MaskedBatch(
            original=framed(content, specials),
            tokens=framed(shown, specials),
            lengths=lengths,
            is_target=framed(is_target, False),
            rating_input=framed(early[group_of(counts)], len(self.ratings)),
            rating_target=late,
        )

    def rating_rows(self, rating: Array) -> Array:
        """Give the index of the nearest of `ratings`."""
        levels = np.array(self.ratings)
        return np.searchsorted((levels[1:] + levels[:-1]) / 2, rating)

    def _mask_words(
        self, content: Array, counts: Array, random: np.random.Generator
    ) -> tuple[Array, Array]:
        begins = codes.has(content, codes.BEGINS_WORD)
        begins[bounds_of(counts)[:-1]] = True  # A window can begin inside a word.
        word = np.cumsum(begins) - 1
        polar = codes.polarity_row(content[begins]) != Polarity.NEUTRAL.row
        probability = np.where(polar, self.mask_polar, self.mask_other)
        chosen = (random.random(len(polar)) < probability)[word]
        fate = random.random(len(polar))[word]

        # A hidden word enters as other and neutral, or its knowledge would give the answer away.
        shown = content.copy()
        shown[chosen & (fate < _MASKED)] = codes.pack(np.array(self.mask_id))
        replaced = chosen & (fate >= _MASKED) & (fate < _MASKED + _REPLACED)
        shown[replaced] = codes.pack(random.choice(self.ordinary_ids, replaced.sum()))
        return shown, chosen

    def _early_and_late(self, rating: Array, random: np.random.Generator) -> tuple[Array, Array]:
        """Give each rating as an input (else unknown), and as a target (else -1)."""
        row, rated = self.rating_rows(rating), ~np.isnan(rating) & bool(self.ratings)
        early = random.random(len(rating)) < self.early_fusion
        return np.where(rated & early, row, len(self.ratings)), np.where(rated & ~early, row, -1)
