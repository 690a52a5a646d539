"""Knowledge folded into the token-type table, which makes a model a stock transformers one.

BERT-style encoders add all their embeddings before one LayerNorm, so this is exact.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sentilare.arrays import Array
from sentilare.inference import codes
from sentilare.models.knowledge_model import KnowledgeModel
from sentilare.records import OTHER, POLARITY_NAMES, POS_NAMES

ROWS_A_SEGMENT = len(POS_NAMES) * len(POLARITY_NAMES)


def knowledge_row(pos: Array, polarity: Array) -> Array:
    """Other and neutral is row 0, so that special tokens and unannotated text need nothing."""
    rows: Array = (OTHER - pos) * len(POLARITY_NAMES) + polarity % len(POLARITY_NAMES)
    return rows


@torch.no_grad()
def folded_table(model: KnowledgeModel, segments: Tensor) -> Tensor:
    pos, polarity = (grid.ravel() for grid in np.mgrid[: len(POS_NAMES), -1:2])
    inputs = {"pos": pos, "polarity": polarity + 1, "rating": [len(model.spec.ratings)]}
    knowledge = torch.zeros(ROWS_A_SEGMENT, model.width)
    for name, table in model.tables.items():
        knowledge[knowledge_row(pos, polarity)] += table(torch.as_tensor(inputs[name]))
    return (segments[:, None] + knowledge).flatten(0, 1)


def stock_inputs(sequences: Sequence[Array], pad_id: int, folded: bool) -> dict[str, Array]:
    lengths = np.array([len(sequence) for sequence in sequences])
    mask = np.arange(lengths.max()) < lengths[:, None]
    padded = np.full(mask.shape, codes.pack(np.array(pad_id)), np.int64)
    padded[mask] = np.concatenate(sequences)
    types = codes.has(padded, codes.SECOND_SEGMENT).astype(np.int64)
    if folded:
        knowledge = knowledge_row(codes.pos(padded), codes.polarity_row(padded) - 1)
        types = types * ROWS_A_SEGMENT + knowledge
    return {
        "input_ids": codes.ids(padded),
        "attention_mask": mask.astype(np.int64),
        "token_type_ids": types,
    }
