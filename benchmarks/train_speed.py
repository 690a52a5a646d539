"""Our training step beside the plain one, with roberta-base, in real tokens a second.

    python benchmarks/train_speed.py [--parts pretraining finetuning bert-il] [--steps N]

It needs no download, and uses a GPU if there is one. Each arm runs in a process of its own.
"""

import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import torch
import tyro

import train_arms as arms
from measure import show

# Sixteen evenly spaced quantiles of the length in RoBERTa tokens: of 5,000 Yelp reviews cut at
# 128, and of Res14's training examples for aspect polarity, with the term and its two marks.
REVIEW_LENGTHS = (23, 35, 45, 55, 65, 76, 87, 100, 117, 128, 128, 128, 128, 128, 128, 128)
RES14_LENGTHS = (14, 17, 19, 21, 23, 24, 25, 27, 29, 30, 32, 34, 37, 41, 45, 56)

Part = Literal["pretraining", "finetuning", "bert-il"]


class Timing(NamedTuple):
    seconds: float
    peak_bytes: int


def main(
    parts: tuple[Part, ...] = ("pretraining", "finetuning", "bert-il"),
    steps: int = 7,
    pretraining_batch: int = 32,
    micro_batch: int = 16,
    layers: int = 12,
) -> None:
    """A time is the median of `steps`, after two to warm up. The heap grows for a few more."""
    peak_rate = matrix_rate()
    show("the machine's matrix-multiply rate", peak_rate / 1e9, unit="GFLOP/s")

    def run(
        name: str, build: Callable[[arms.Shape], arms.Step], shape: arms.Shape, head: float | None
    ) -> float:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            timing = process.submit(time_arm, build, shape, steps).result()
        tokens = int(shape.lengths.sum())
        line = f"{name:<34}{timing.seconds:8.3f} s a step {tokens / timing.seconds:9,.0f} tokens/s"
        line += f" {timing.peak_bytes / 1e9:6.2f} GB"
        if head is not None:
            line += f" {useful_flops(shape, head) / timing.seconds / peak_rate:6.0%} of the rate"
        print(line, flush=True)
        return timing.seconds

    if "pretraining" in parts:
        shape = arms.Shape(np.resize(REVIEW_LENGTHS, pretraining_batch), micro_batch, layers)
        head = arms.MASKED_SHARE * arms.VOCABULARY * 768
        plain = run(
            "pretraining, plain", partial(arms.plain, pretraining=True, dynamic=False), shape, head
        )
        ours = run("pretraining, ours", arms.our_pretraining, shape, head)
        # A third of the reviews fill all 128 tokens, so dynamic padding pads just as much.
        show("against padding to 128, or dynamic padding", plain / ours, 2.2)
    shape = arms.Shape(np.array(RES14_LENGTHS), 16, layers)
    if "finetuning" in parts:
        padded, dynamic = (
            run(
                f"fine-tuning, {name}",
                partial(arms.plain, pretraining=False, dynamic=dynamic),
                shape,
                0,
            )
            for name, dynamic in (("plain", False), ("dynamic padding", True))
        )
        ours = run("fine-tuning, ours", arms.our_finetuning, shape, 0)
        show("against padding to 128", padded / ours, 3)
        show("against dynamic padding", dynamic / ours)
    if "bert-il" in parts:
        one = arms.Shape(np.array([round(statistics.mean(RES14_LENGTHS))]), 1, layers)
        for name, trained in (
            ("full fine-tuning", None),
            ("BERT-IL frozen", 0),
            ("BERT-IL top five", 5),
        ):
            run(
                f"batch of 1, {name}",
                partial(arms.our_finetuning, trained_layers=trained),
                one,
                None,
            )


def time_arm(build: Callable[[arms.Shape], arms.Step], shape: arms.Shape, steps: int) -> Timing:
    step = build(shape)
    seconds = statistics.median([_timed(step) for _ in range(steps + 2)][2:])
    if torch.cuda.is_available():
        return Timing(seconds, torch.cuda.max_memory_allocated())
    unit = 1 if sys.platform == "darwin" else 1024
    return Timing(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit)


def useful_flops(shape: arms.Shape, head_weights: float) -> float:
    """Forward and backward for the real tokens alone, with word logits only where masked."""
    weights = shape.layers * 12 * 768**2 + head_weights
    attention = shape.layers * 2 * 768 * float((shape.lengths**2).sum())
    return 6 * (weights * float(shape.lengths.sum()) + attention)


def matrix_rate() -> float:
    gpu = torch.cuda.is_available()
    size = 8192 if gpu else 2048
    square = torch.randn(size, size).cuda().half() if gpu else torch.randn(size, size)
    return 2 * size**3 / min(_timed(lambda: square @ square) for _ in range(6))


def _timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started


if __name__ == "__main__":
    tyro.cli(main)
