"""Prediction, with annotation included, beside transformers' pipeline on the same weights.

    python benchmarks/predict_speed.py MODEL LABELLED_FILE [--rows 1000]

MODEL is a sentiment model. Accuracy is taken on the whole file, and times on a sample of it.
"""

import random
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import transformers
import tyro

import sentilare
from measure import show
from sentilare.readers.examples import read_examples
from sentilare.stored.export import export_model


def main(model: Path, file: str, /, rows: int = 1000, repeats: int = 2) -> None:
    examples = read_examples(file, "sentiment")
    texts = [
        example.text for example in random.Random(0).sample(examples, min(rows, len(examples)))
    ]

    def rate(name: str, predict: Callable[[list[str]], object]) -> float:
        predict(texts[:64])
        times = []
        for _ in range(repeats):
            started = time.perf_counter()
            predict(texts)
            times.append(time.perf_counter() - started)
        show(name, len(texts) / min(times), unit="texts/s")
        return len(texts) / min(times)

    with tempfile.TemporaryDirectory() as scratch:
        export_model(model, Path(scratch, "stock"))
        pipeline = transformers.pipeline("text-classification", f"{scratch}/stock")
        best = max(
            rate(
                f"pipeline, batches of {size}", partial(pipeline, batch_size=size, truncation=True)
            )
            for size in (1, 2, 4, 8, 16, 32)
        )
    accuracy = {}
    for name, int8, target in (("ours", False, 1.3), ("ours, int8", True, 2)):
        ours = sentilare.load(model, int8=int8)
        show(f"{name} against the best pipeline", rate(name, ours.predict) / best, target)
        pairs = zip(ours.predict(examples), examples, strict=True)
        accuracy[int8] = (
            100 * sum(got.label == example.label for got, example in pairs) / len(examples)
        )
        show(f"{name}, accuracy", accuracy[int8], unit="%")
    show("change in accuracy with int8", accuracy[True] - accuracy[False], -0.5, "points")


if __name__ == "__main__":
    tyro.cli(main)
