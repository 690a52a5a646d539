"""Loading, masking and packing for pretraining, on one core.

python benchmarks/data_speed.py CORPUS [--base FacebookAI/roberta-base]
"""

import time
from pathlib import Path

import psutil
import torch
import tyro

from measure import show
from sentilare.flags import configure
from sentilare_training.config import PretrainConfig
from sentilare_training.engine.ranks import join_ranks
from sentilare_training.objectives.masked_lm import MaskedPretraining


def main(corpus: str, /, base: str = "FacebookAI/roberta-base", steps: int = 300) -> None:
    torch.set_num_threads(1)
    started = time.perf_counter()
    job = MaskedPretraining(
        configure(PretrainConfig, data=corpus, base=base, out=Path("unused")), join_ranks()
    )
    show(
        f"set-up, with tokenising {job.data.corpus.rows:,} reviews if not cached",
        time.perf_counter() - started,
        unit="s",
    )

    before, started = _private_bytes(), time.perf_counter()
    tokens = sum(len(batch.tokens.ids) for step in range(steps) for batch in job.batches(step))
    show("batches", tokens / (time.perf_counter() - started) / 1e6, 1, "M tokens/s")
    show("growth of memory, apart from mapped files", (_private_bytes() - before) / 1e6, unit="MB")


def _private_bytes() -> int:
    memory = psutil.Process().memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


if __name__ == "__main__":
    tyro.cli(main)
