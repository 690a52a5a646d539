"""`sentilare demo`: the whole job, on a small model-written sample."""

import io
import json
import shlex
import socket
import subprocess
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import sentilare
from sentilare.errors import SentilareError
from sentilare.knowledge.identity import DEFAULT_ENCODER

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
        _run("prep", reviews, "--out", corpus, "--workers", 2, "--shard-rows", 64)

        _say("2/5 Pretraining MiniLM with the label-aware masked LM, under DeepSpeed")
        settings = ("--batch-size", 16, "--max-steps", 30, "--log-every", 15, "--out", pretrained)
        _run("pretrain", "--data", corpus, "--base", DEFAULT_ENCODER, *settings, launcher=True)

        _say("3/5 Fine-tuning it for overall sentiment")
        tuning = ("--base", pretrained, *_TUNING)
        labelled = _write_labels(reviews, self.out / "labelled.jsonl")
        _run("finetune", "--task", "sentiment", "--train", labelled, *tuning,
             "--out", models / "sentiment")  # fmt: skip

        _say("4/5 Fine-tuning it for aspects and their polarity")
        _run("finetune", "--task", "aspects", "--train", aspects, *tuning, "--out", models)

        _say("5/5 Analysing the reviews, and a few new sentences")
        _run("analyze", reviews, "--model", models, "--group-by", "business_id",
             "--title", "Six invented venues", "--out", self.out / "analysis")  # fmt: skip
        _show_answers(models)
        print(f"\nThe report: {self.out / 'analysis' / 'report.html'}")


def _say(step: str) -> None:
    print(f"\n== {step}", file=sys.stderr, flush=True)


def _run(*arguments: object, launcher: bool = False) -> None:
    words = list(map(str, arguments))
    print(f"$ sentilare {shlex.join(words)}", file=sys.stderr, flush=True)
    if not launcher:
        from sentilare_cli.main import parse

        with redirect_stdout(io.StringIO()):
            parse(words).run()
        return
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # Through the interpreter, so that it works without the environment being activated.
    start = ["-m", "deepspeed.launcher.runner", "--master_port", str(port), "--module"]
    command = [sys.executable, *start, "sentilare_cli", *words]
    if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode:
        raise SentilareError(f"The demo's {words[0]} step failed, for the reason above.")


def _write_labels(reviews: Path, path: Path) -> Path:
    rows = map(json.loads, reviews.read_text(encoding="utf-8").strip().split("\n"))
    labelled = ({"text": row["text"], "label": _LABEL_BY_STARS[row["stars"]]} for row in rows)
    path.write_text("".join(json.dumps(row) + "\n" for row in labelled))
    return path


def _show_answers(models: Path) -> None:
    for analysis in sentilare.analyze(NEW_SENTENCES, models):
        print(f"\n{analysis.text}\n  overall: {analysis.sentiment} ({analysis.confidence:.0%})")
        for aspect in analysis.aspects:
            print(f"  {aspect.term}: {aspect.polarity} ({aspect.confidence:.0%})")
