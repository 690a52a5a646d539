"""What a network takes in one call: sequences packed without padding, and what each head reads.

Every index is computed here, on the host, so that a GPU never has to report a shape back.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from sentilare.arrays import Array, bounds_of, group_of, ranges
from sentilare.inference import codes
from sentilare.inference.encoding import Input

Part = TypeVar("Part")
"""A NumPy array or, in `sentilare.models`, a tensor."""


class Tokens(NamedTuple, Generic[Part]):
    """The sequences of a batch, end to end and without padding. Most fields are per token."""

    ids: Part
    pos: Part
    polarity: Part
    segment: Part
    position: Part
    mask: Part
    """The attention mask that the sequences would have if they were padded."""
    pad: Part
    """For each place of `mask`, the token that stands there."""
    unpad: Part
    """For each token, its place in the flattened `mask`."""
    rating: Part | None = None
    """Only early fusion shows one."""


class Rows(NamedTuple, Generic[Part]):
    """One head's part of a batch. It gives a row of logits for each row of `tokens`."""

    tokens: Part
    """Indices into the kept states, padded to one length."""
    mask: Part
    target: Part | None = None
    weight: Part | None = None
    """One over the head's count of targets in the whole global batch."""


class PackedBatch(NamedTuple, Generic[Part]):
    """The input of a network."""

    tokens: Tokens[Part]
    keep: Part
    """The tokens whose final states some head reads."""
    heads: dict[str, Rows[Part]]
    frozen: Part | None = None
    """For BERT-IL, what its frozen layers made of the tokens, once that is known."""
    vectors: Part | None = None
    """For BERT-IL, each aspect's GloVe vector."""


def pack_tokens(tokens: Array, lengths: Array) -> Tokens[Array]:
    """Unpack the codes of sequences that lie end to end, and index them for attention."""
    tokens, position = tokens.astype(np.int64), ranges(0, lengths)
    columns = np.arange(lengths.max())
    mask = columns < lengths[:, None]
    return Tokens(
        ids=codes.ids(tokens),
        pos=codes.pos(tokens),
        polarity=codes.polarity_row(tokens),
        segment=codes.has(tokens, codes.SECOND_SEGMENT).astype(np.int64),
        position=position,
        mask=mask,
        pad=np.where(mask, bounds_of(lengths)[:-1, None] + columns, 0),
        unpad=group_of(lengths) * len(columns) + position,
    )


def collate(inputs: Sequence[Input], reads: Mapping[str, Sequence[Array]]) -> PackedBatch[Array]:
    """Pack inputs into a batch. `reads` has, by task, each input's rows from `Head.reads`."""
    lengths = np.array([len(window.codes) for window in inputs])
    starts, places, masks = bounds_of(lengths)[:-1], {}, {}
    for task, by_input in reads.items():
        rows = np.concatenate(by_input) + np.repeat(starts, list(map(len, by_input)))[:, None]
        counts = rows[:, 1:] - rows[:, :1]
        columns = np.arange(counts.max(initial=1))
        masks[task] = columns < counts
        places[task] = rows[:, :1] + columns * masks[task]
    keep = np.unique(np.concatenate([tokens.ravel() for tokens in places.values()]))
    frozen = [window.frozen for window in inputs if window.frozen is not None]
    vectors = [window.vector for window in inputs if window.vector is not None]
    return PackedBatch(
        tokens=pack_tokens(np.concatenate([window.codes for window in inputs]), lengths),
        keep=keep,
        heads={task: Rows(np.searchsorted(keep, places[task]), masks[task]) for task in reads},
        frozen=np.concatenate(frozen) if frozen else None,
        vectors=np.stack(vectors) if vectors else None,
    )


def map_parts(change: Callable[[Any], Any], batch: Any) -> Any:
    """Copy a batch, or any piece of one, with each of its arrays or tensors changed."""
    if isinstance(batch, dict):
        return {name: map_parts(change, part) for name, part in batch.items()}
    if isinstance(batch, tuple):
        return type(batch)(*(map_parts(change, part) for part in batch))
    return None if batch is None else change(batch)


def named_parts(batch: Any, path: str = "batch") -> dict[str, Any]:
    """Flatten a batch into an ONNX graph's named inputs, in the order of `map_parts`."""
    pieces = batch._asdict() if hasattr(batch, "_asdict") else batch
    if not isinstance(pieces, dict):
        return {} if batch is None else {path: batch}
    return {
        name: part
        for key, piece in pieces.items()
        for name, part in named_parts(piece, f"{path}.{key}").items()
    }
