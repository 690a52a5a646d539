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
from sentilare_cli.analysis_commands import Analyze
from sentilare_cli.corpus_commands import Prep
from sentilare_training.engine.launcher import command_words, run_here, under_launcher
from sentilare_cli.parsing import Command
from sentilare_cli.training_commands import Finetune, Pretrain
from sentilare_training.recipes.learn.command import Learn

SAMPLE = Path(__file__).parents[1] / "data" / "sample"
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
        reviews = SAMPLE / "reviews.jsonl"
        corpus, pretrained, model = (self.out / name for name in ("corpus", "pretrained", "model"))
        _say("1/5 Annotating model-written sample reviews, on Ray")
        _run(Prep, reviews, "--out", corpus, "--workers", 2, "--shard-rows", 64)

        _say("2/5 Pretraining MiniLM with the label-aware masked LM, under DeepSpeed")
        settings = ("--batch-size", 16, "--max-steps", 30, "--log-every", 15, "--out", pretrained)
        _run(Pretrain, "--data", corpus, "--base", DEFAULT_ENCODER, *settings, launcher=True)

        _say("3/5 Fine-tuning it for overall sentiment")
        labelled = write_labels(reviews, self.out / "labelled.jsonl")
        _run(Finetune, "--task", "sentiment", "--train", labelled, "--base", pretrained, *_TUNING,
             "--out", self.out / "models" / "sentiment")  # fmt: skip

        _say("4/5 Learning what the reviews praise and criticise, with no labels")
        print(_run(Learn, reviews, "--base", DEFAULT_ENCODER, "--out", model), flush=True)

        _say("5/5 Analysing the reviews, and a few new sentences")
        _run(Analyze, reviews, "--model", model, "--group-by", "business_id",
             "--title", "Six invented venues", "--out", self.out / "analysis")  # fmt: skip
        _show_answers(model)
        print(f"\nThe report: {self.out / 'analysis' / 'report.html'}")


def _say(step: str) -> None:
    print(f"\n== {step}", file=sys.stderr, flush=True)


def _run(command: type[Command], *arguments: object, launcher: bool = False) -> str:
    words = command_words(command, *arguments)
    print(f"$ sentilare {shlex.join(words)}", file=sys.stderr, flush=True)
    if not launcher:
        return run_here(command, *arguments)
    line = under_launcher(command, *arguments)
    if subprocess.run(line, stdout=subprocess.DEVNULL, check=False).returncode:
        raise SentilareError(f"The demo's {words[0]} step failed, for the reason above.")
    return ""


def write_labels(reviews: Path, path: Path) -> Path:
    rows = map(json.loads, reviews.read_text(encoding="utf-8").strip().split("\n"))
    labelled = ({"text": row["text"], "label": _LABEL_BY_STARS[row["stars"]]} for row in rows)
    path.write_text("".join(json.dumps(row) + "\n" for row in labelled))
    return path


def _show_answers(model: Path) -> None:
    for analysis in sentilare.analyze(NEW_SENTENCES, model):
        print(f"\n{analysis.text}\n  overall: {analysis.sentiment} ({analysis.confidence:.0%})")
        for aspect in analysis.aspects:
            print(f"  {aspect.term}: {aspect.polarity} ({aspect.confidence:.0%})")
