"""Runs encoded texts through a network, in batches of like length, for prediction and for dev."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from sentilare.arrays import Array
from sentilare.batching import batches_by_length
from sentilare.inference.batch import PackedBatch, collate
from sentilare.inference.encoding import Encoded, Input
from sentilare.inference.heads.head import Head, ModelOutput

Logits = dict[str, Array]
"""By task."""
Runner = Callable[[PackedBatch[Array]], Logits]
"""A network, in torch or in ONNX Runtime."""


def input_batches(encoded: Sequence[Encoded], budget: int) -> Iterator[dict[int, Input]]:
    """Group the texts' inputs by length. Each is under its index, counted through all the texts."""
    inputs = [window for text in encoded for window in text.inputs]
    for indices in batches_by_length([len(window.codes) for window in inputs], budget):
        yield {index: inputs[index] for index in indices}


def head_reads(heads: Mapping[str, Head], inputs: Sequence[Input]) -> dict[str, list[Array]]:
    """List the tokens that each head reads of each input to predict."""
    return {task: list(map(head.reads, inputs)) for task, head in heads.items()}


def run_batch(
    heads: Mapping[str, Head], run: Runner, inputs: Mapping[int, Input]
) -> dict[int, Logits]:
    """Compute the logits of one of `input_batches`."""
    logits: dict[int, Logits] = {index: {} for index in inputs}
    reads = head_reads(heads, windows := list(inputs.values()))
    for task, output in run(collate(windows, reads)).items():
        rows, start = output.astype(np.float64), 0
        for index, read in zip(inputs, reads[task], strict=True):
            logits[index][task] = rows[start : (start := start + len(read))]
    return logits


def model_outputs(
    heads: Mapping[str, Head], encoded: Sequence[Encoded], logits: Mapping[int, Logits]
) -> Iterator[ModelOutput]:
    """Gather the logits of each text's inputs."""
    ordered = (logits[index] for index in range(len(logits)))
    for text in encoded:
        parts = list(islice(ordered, len(text.inputs)))
        merged = {task: heads[task].merge(text, [part[task] for part in parts]) for task in heads}
        yield ModelOutput(text, merged, heads)
