"""The padded inputs of an exported model, whose knowledge is folded into its token types."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sentilare.arrays import Array
from sentilare.inference import codes
from sentilare.inference.spec import ModelSpec
from sentilare.records import OTHER, POLARITY_NAMES, POS_NAMES

ROWS_A_SEGMENT = len(POS_NAMES) * len(POLARITY_NAMES)


def knowledge_row(pos: Array, polarity: Array) -> Array:
    """Number each pair of tag and polarity. Other and neutral is 0, as for special tokens."""
    rows: Array = (OTHER - pos) * len(POLARITY_NAMES) + polarity % len(POLARITY_NAMES)
    return rows


def input_names(spec: ModelSpec, config: Mapping[str, Any]) -> list[str]:
    """Name an export's inputs. A lone sentence has token types only if they carry knowledge."""
    typed = "type_vocab_size" in config and (spec.has_knowledge or spec.architecture != "joint")
    return ["input_ids", "attention_mask", "token_type_ids"][: 2 + typed]


def stock_inputs(
    sequences: Sequence[Array], spec: ModelSpec, config: Mapping[str, Any]
) -> dict[str, Array]:
    """Pad sequences of codes into the arrays that an export takes."""
    lengths = np.array([len(sequence) for sequence in sequences])
    mask = np.arange(lengths.max()) < lengths[:, None]
    padded = np.full(mask.shape, codes.pack(np.array(config["pad_token_id"])), np.int64)
    padded[mask] = np.concatenate(sequences)
    types = codes.has(padded, codes.SECOND_SEGMENT).astype(np.int64)
    if spec.has_knowledge:
        knowledge = knowledge_row(codes.pos(padded), codes.polarity_row(padded) - 1)
        types = types * ROWS_A_SEGMENT + knowledge
    arrays = codes.ids(padded), mask.astype(np.int64), types
    return dict(zip(input_names(spec, config), arrays, strict=False))
