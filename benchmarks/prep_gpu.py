"""Prep with this machine's GPUs, beside prep on its cores alone, as whole processes.

    python benchmarks/prep_gpu.py [--reviews FILE] [--rows N]

It needs no download. Without --reviews they are made up, with the lengths of real ones.
"""

import tempfile
from pathlib import Path

import joblib
import tyro

import stand_ins
from measure import SENTILARE, measure, show
from sentilare.devices import use_gpu
from sentilare.process import environment

_ROWS_A_CORE = 1000  # About 20 s of a CPU actor's work, whatever the machine's size.


def main(reviews: Path | None = None, rows: int | None = None) -> None:
    if not (gpu := use_gpu()):
        print("There is no usable GPU, so both arms run on the CPU.")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        sample, flags = scratch / "reviews.jsonl", stand_ins.knowledge_flags(scratch / "encoder")
        rows = stand_ins.write_reviews(sample, rows or _ROWS_A_CORE * joblib.cpu_count(), reviews)

        def rate(name: str) -> float:
            run = measure([*SENTILARE, "prep", sample, "--out", scratch / name, *flags])
            show(f"prep of {rows:,} reviews, {name}", rows / run.seconds, unit="reviews/s")
            return rows / run.seconds

        with environment({"CUDA_VISIBLE_DEVICES": ""}):
            # The encoder's one-time export to ONNX.
            measure([*SENTILARE, "annotate", sample.read_text()[:5000], *flags])
            on_cores = rate("cores alone")
        show("with GPUs, against the cores alone", rate("with GPUs") / on_cores, 1 if gpu else None)


if __name__ == "__main__":
    tyro.cli(main)
