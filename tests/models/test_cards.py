"""The code on a model card builds the inputs that the model was trained on."""

import re

import numpy as np
import pytest

import sentilare
import toy_tasks
from sentilare import Example, Span
from sentilare.stored.export import export_model
from support import finetune, write_lines

TEXT = "The soup was awful."
ASKED = {"span": Span(4, 8), "category": "food", "pair": "We left.", "choices": ("We left.",)}


@pytest.mark.parametrize(
    ("base", "task"),
    [
        ("knowledge", "aspect-polarity"),
        ("knowledge", "joint"),
        ("roberta", "aspect-polarity"),
        ("bert", "category-polarity"),
        ("albert", "multiple-choice"),
        ("modernbert", "pair-regression"),
        ("roberta", "aspect-extraction"),
    ],
)
def test_the_cards_code_builds_our_inputs(base, task, tiny, pretrained, tmp_path, monkeypatch):
    train = write_lines(tmp_path / "train.jsonl", toy_tasks.rows(task, 30))
    start = pretrained if base == "knowledge" else tiny(base)
    finetune(task, train, start, tmp_path / "model", max_steps=1)
    export_model(tmp_path / "model", tmp_path / "stock")
    expected = sentilare.load(tmp_path / "model").stock_inputs([Example(text=TEXT, **ASKED)])

    monkeypatch.chdir(tmp_path / "stock")
    names = {}
    exec(
        re.search(r"```python\n(.*?)```", (tmp_path / "stock/README.md").read_text(), re.S)[1],
        names,
    )
    assert np.array_equal(names["ids"], expected["input_ids"])
    assert np.array_equal(names["types"], expected.get("token_type_ids", 0 * expected["input_ids"]))
