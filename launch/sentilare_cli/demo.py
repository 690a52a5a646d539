"""`sentilare demo`: the whole job, on a small model-written sample."""

import json
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import sentilare
from sentilare.errors import SentilareError
from sentilare.knowledge.identity import DEFAULT_ENCODER
from sentilare_cli.corpus_commands import Analyze, Prep
from sentilare_cli.launcher import command_words, run_here, under_launcher
from sentilare_cli.parsing import Command
from sentilare_cli.training_commands import Finetune, Pretrain

SAMPLE = Path(__file__).parent / "sample"
NEW_SENTENCES = (
    "What a wonderful evening, we will definitely come back.",
    "The noodles were cold and the waiter ignored us.",
    "Delicious pizza, but the service was painfully slow.",
    "The staff were so friendly, though the coffee tasted burnt.",
)
_TUNING = ("--learning-rate", 2e-4, "--batch-size", 16, "--epochs", 3, "--log-every", 100)
_LABEL_BY_STARS = {1: "negative", 2: "negative", 3: "mixed", 4: "positive", 5: "positive"}


@dataclass(frozen=True, kw_only=True)
class Demo:
    """Run everything, from raw reviews to a report, in a few minutes."""

    out: Path = Path("runs/demo")
    """Where the corpus, the models and the report go."""

    def run(self) -> None:
        reviews, aspects = SAMPLE / "reviews.jsonl", SAMPLE / "aspects.jsonl"
        corpus, pretrained, models = (
            self.out / name for name in ("corpus", "pretrained", "models")
        )
        _say("1/5 Annotating model-written sample reviews, on Ray")
        _run(Prep, reviews, "--out", corpus, "--workers", 2, "--shard-rows", 64)

        _say("2/5 Pretraining MiniLM with the label-aware masked LM, under DeepSpeed")
        settings = ("--batch-size", 16, "--max-steps", 30, "--log-every", 15, "--out", pretrained)
        _run(Pretrain, "--data", corpus, "--base", DEFAULT_ENCODER, *settings, launcher=True)

        _say("3/5 Fine-tuning it for overall sentiment")
        tuning = ("--base", pretrained, *_TUNING)
        labelled = write_labels(reviews, self.out / "labelled.jsonl")
        _run(Finetune, "--task", "sentiment", "--train", labelled, *tuning,
             "--out", models / "sentiment")  # fmt: skip

        _say("4/5 Fine-tuning it for aspects and their polarity")
        _run(Finetune, "--task", "aspects", "--train", aspects, *tuning, "--out", models)

        _say("5/5 Analysing the reviews, and a few new sentences")
        _run(Analyze, reviews, "--model", models, "--group-by", "business_id",
             "--title", "Six invented venues", "--out", self.out / "analysis")  # fmt: skip
        _show_answers(models)
        print(f"\nThe report: {self.out / 'analysis' / 'report.html'}")


def _say(step: str) -> None:
    print(f"\n== {step}", file=sys.stderr, flush=True)


def _run(command: type[Command], *arguments: object, launcher: bool = False) -> None:
    words = command_words(command, *arguments)
    print(f"$ sentilare {shlex.join(words)}", file=sys.stderr, flush=True)
    if not launcher:
        run_here(command, *arguments)
        return
    line = under_launcher(command, *arguments)
    if subprocess.run(line, stdout=subprocess.DEVNULL, check=False).returncode:
        raise SentilareError(f"The demo's {words[0]} step failed, for the reason above.")


def write_labels(reviews: Path, path: Path) -> Path:
    rows = map(json.loads, reviews.read_text(encoding="utf-8").strip().split("\n"))
    labelled = ({"text": row["text"], "label": _LABEL_BY_STARS[row["stars"]]} for row in rows)
    path.write_text("".join(json.dumps(row) + "\n" for row in labelled))
    return path


def _show_answers(models: Path) -> None:
    for analysis in sentilare.analyze(NEW_SENTENCES, models):
        print(f"\n{analysis.text}\n  overall: {analysis.sentiment} ({analysis.confidence:.0%})")
        for aspect in analysis.aspects:
            print(f"  {aspect.term}: {aspect.polarity} ({aspect.confidence:.0%})")
