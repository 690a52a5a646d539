import json
import sys

import pytest

import sentilare
import toy_tasks
from sentilare.readers.examples import read_examples
from support import finetune, run, write_lines

BERT_IL = {"model": "bert-il", "il_layers": "top-five", "il_mode": "no-glove"}


@pytest.mark.parametrize(
    ("family", "task", "settings"),
    [
        ("roberta", "multiple-choice", {}),
        ("albert", "category-polarity", {}),
        ("modernbert", "sentiment", {}),
        ("bert", "aspect-polarity", BERT_IL),
    ],
)
def test_every_family_gives_nearly_its_exact_answers(family, task, settings, tiny, tmp_path):
    train = write_lines(tmp_path / "train.jsonl", toy_tasks.rows(task, 30))
    base = tiny(family, layers=6 if settings else 2)
    finetune(task, train, base, tmp_path / "m", max_steps=10, **settings)
    examples = read_examples(str(train), task)
    exact, small = (
        [one.probabilities["0" if task == "multiple-choice" else "positive"] for one in answers]
        for answers in (
            sentilare.load(tmp_path / "m", int8=on).predict(examples) for on in (False, True)
        )
    )
    spread = max(exact) - min(exact)  # A model that has learned little says about 0.5 to all.
    assert small != exact and small == pytest.approx(exact, abs=min(0.05, spread / 10))


def test_once_exported_a_model_analyses_without_torch(joint):
    text = "The soup was great."
    (expected,) = sentilare.Analyzer(joint, int8=True).analyze([text])
    program = f"""
import json, sys, sentilare
(analysis,) = sentilare.Analyzer({str(joint)!r}, int8=True).analyze([{text!r}])
assert not {{"torch", "transformers"}} & sys.modules.keys()
print(json.dumps(analysis.to_dict()))
"""
    assert [(term.term, term.polarity) for term in expected.aspects] == [("soup", "positive")]
    assert json.loads(run(sys.executable, "-c", program).stdout) == expected.to_dict()
