"""Joins clauses of two reviews, and labels each token with the stars of its own review.

Predicting a review's stars at its first token says little about which words they are for. Here
the model must tell where one opinion ends and the other begins, as it must for aspect terms.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from transformers import PreTrainedTokenizerBase

from sentilare.arrays import Array
from sentilare.inference import codes
from sentilare.inference.encoding import Input
from sentilare.inference.heads.head import Supervision
from sentilare.inference.subwords import Subwords
from sentilare.records import POLARITY_NAMES
from sentilare.tasks import TERM_POLARITY
from sentilare_training.data.training_examples import TrainingExample

POLARITY_SHARES = np.array([0.38, 0.24, 0.38])  # Negative, neutral, positive.
# How often each joins clauses that agree, and ones that do not. None gives the answer away.
_JOINTS = {
    ",": (0.25, 0.15),
    ".": (0.25, 0.15),
    " and": (0.35, 0.10),
    " but": (0.10, 0.45),
    ", though": (0.05, 0.15),
}


class Splicer:
    def __init__(
        self, store: Array, tokenizer: PreTrainedTokenizerBase, subwords: Subwords, max_length: int
    ) -> None:
        self._store, self._template = store, subwords.template
        self._joints = [subwords.plain(joint) for joint in _JOINTS]
        self._joint_shares = np.array(list(_JOINTS.values())).T
        self._spelling = cache(lambda token: str(tokenizer.decode([token])).strip())
        self._plain = cache(subwords.plain)
        spare = self._template.overhead(pair=False) + max(map(len, self._joints))
        self.room = (max_length - spare) // 2
        """The most tokens that a clause may have."""

    def draw(
        self, pools: Sequence[Array], count: int, random: np.random.Generator
    ) -> list[list[TrainingExample]]:
        """Draw pairs of clauses. `pools` has an array, perhaps empty, for each polarity."""
        sizes = np.array(list(map(len, pools)))
        shares = POLARITY_SHARES * (sizes > 0)
        polarities = random.choice(len(sizes), (count, 2), p=shares / shares.sum())
        examples = []
        for pair, numbers in zip(polarities, random.integers(sizes[polarities]), strict=True):
            first, second = (self._codes(pools[p][n]) for p, n in zip(pair, numbers, strict=True))
            joint = random.choice(len(_JOINTS), p=self._joint_shares[int(pair[0] != pair[1])])
            examples.append([self._example(first, joint, second, pair)])
        return examples

    def _codes(self, clause: np.void) -> Array:
        return self._store[clause["start"] :][: clause["length"]]

    def _example(
        self, first: Array, joint: int, second: Array, polarities: Array
    ) -> TrainingExample:
        while len(first) > 1 and not self._spelling(int(codes.ids(first[-1]))).strip(".!?"):
            first = first[:-1]
        second = self._continuing(second, lower_case=list(_JOINTS)[joint] != ".")
        tokens = self._template.join(np.concatenate([first, self._joints[joint], second]))
        start, end = len(self._template.opening), len(tokens) - len(self._template.closing)
        taught = np.r_[start : start + len(first), end - len(second) : end]
        own = np.repeat(polarities, [len(first), len(second)])
        target = np.eye(len(POLARITY_NAMES), dtype=np.float32)[own]
        supervision = Supervision(taught[:, None] + np.arange(2), target)
        return TrainingExample(Input(tokens), {TERM_POLARITY: supervision})

    def _continuing(self, clause: Array, *, lower_case: bool) -> Array:
        """Respell a clause's first word as in mid-text, or its capital would show the seam."""
        word = self._spelling(int(codes.ids(clause[0])))
        respelled = self._plain(" " + (word.lower() if lower_case and word != "I" else word))
        if len(respelled) != 1:
            return clause
        knowledge = codes.pos(clause[0]), codes.polarity_row(clause[0])
        return np.concatenate([codes.pack(codes.ids(respelled), *knowledge), clause[1:]])
