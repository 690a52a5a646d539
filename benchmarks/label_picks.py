"""Files of a few labelled sentences, drawn at random and picked as `suggest` would.

    python benchmarks/label_picks.py MODEL SEMEVAL_TRAIN.xml OUT

MODEL is from `learn` with no labels. OUT/dev.jsonl has sentences that are in none of the files.
"""

import json
import random
from pathlib import Path
from typing import Any

import tyro
from defusedxml import ElementTree

from sentilare.inference.predictor import Predictor
from sentilare_training.recipes.suggest.picking import pick


def main(model: Path, train: Path, out: Path, /, count: int = 200, dev: int = 1500) -> None:
    rows = [_row(sentence) for sentence in ElementTree.parse(train).iter("sentence")]
    random.Random(0).shuffle(rows)
    pool = rows[dev:]
    by_text = {row["text"]: row for row in pool}
    files = {f"random-{n + 1}": pool[n * count : (n + 1) * count] for n in range(3)}
    files["suggested"] = [by_text[text] for text in pick(Predictor(model), list(by_text), count)]
    out.mkdir(parents=True, exist_ok=True)
    for name, chosen in (files | {"dev": rows[:dev]}).items():
        (out / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in chosen))
        words = sum(len(row["text"].split()) for row in chosen)
        terms = sum(len(row["aspects"]) for row in chosen)
        print(f"{name}: {len(chosen):,} sentences, {words:,} words, {terms:,} terms")


def _row(sentence: Any) -> dict[str, Any]:
    terms = (term.attrib for term in sentence.iter("aspectTerm"))
    aspects = [
        {"term": term["term"], "start": int(term["from"]), "end": int(term["to"])}
        | {"polarity": None if term["polarity"] == "conflict" else term["polarity"]}
        for term in terms
    ]
    return {"text": sentence.findtext("text"), "aspects": aspects}


if __name__ == "__main__":
    tyro.cli(main)
