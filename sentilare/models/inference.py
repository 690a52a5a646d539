"""Encoded texts through a model, in batches of like length. Prediction and dev share this."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sentilare.arrays import Array
from sentilare.batching import batches_by_length
from sentilare.inference.encoding import Encoded, Input
from sentilare.models.batch import Batch, on_device
from sentilare.models.heads.head import Head
from sentilare.models.task_model import TaskModel
from sentilare.records import Example, Prediction

Forward = Callable[[Batch], Mapping[str, Tensor]]
"""The model, the engine that wraps it, or its 8-bit form."""
Logits = dict[str, Array]
"""By task."""


class Reading(NamedTuple):
    """What one pass made of a text. A joint model answers every task from it."""

    encoded: Encoded
    logits: Logits

    def selected(self, task: str, head: Head, example: Example) -> Array:
        return head.select(example, self.encoded, self.logits[task])

    def answer(self, task: str, head: Head, example: Example) -> Prediction:
        return head.decode(example, self.encoded, self.selected(task, head, example))


def input_batches(encoded: Sequence[Encoded], budget: int) -> Iterator[dict[int, Input]]:
    """Each input is under its index, counted through all of `encoded`."""
    inputs = [one for text in encoded for one in text.inputs]
    for indices in batches_by_length([len(one.codes) for one in inputs], budget):
        yield {index: inputs[index] for index in indices}


@torch.no_grad()
def run_batch(
    model: TaskModel, forward: Forward, inputs: Mapping[int, Input], device: torch.device
) -> dict[int, Logits]:
    logits: dict[int, Logits] = {index: {} for index in inputs}
    batch = on_device(model.collate(list(inputs.values())), device)
    for task, output in forward(batch).items():
        rows, start = output.cpu().numpy().astype(np.float64), 0
        for index, one in inputs.items():
            end = start + len(model.tasks[task].reads(one))
            logits[index][task], start = rows[start:end], end
    return logits


def readings(
    model: TaskModel, encoded: Sequence[Encoded], logits: Mapping[int, Logits]
) -> Iterator[Reading]:
    ordered = (logits[index] for index in range(len(logits)))
    for text in encoded:
        parts = list(islice(ordered, len(text.inputs)))
        merged = {
            task: head.merge(text, [part[task] for part in parts])
            for task, head in model.tasks.items()
        }
        yield Reading(text, merged)
