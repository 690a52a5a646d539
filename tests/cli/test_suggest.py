import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sentilare
import toy_tasks
from sentilare.readers.options import LabelOptions
from sentilare.records import POLARITY_NAMES, Aspect
from sentilare_training.recipes.learn.labels import read_files
from sentilare_training.recipes.sampling import text_key
from sentilare_training.recipes.suggest.picking import select_uncertain
from sentilare_training.recipes.suggest.writers import WRITERS, Suggestion
from support import write_lines

WORDS = (
    "tea",
    "Tea",
    "green tea",
    "[hot]",
    "café",
    '"so"',
    "a,b",
    "\\",
    "😀",
    "10",
    "=1+1",
    "-ish",
)


def written_and_read(suggestions, path):
    WRITERS[path.suffix](suggestions, path)
    if path.suffix == ".json":  # As if someone had submitted each task unchanged.
        tasks = json.loads(path.read_text())
        path.write_text(
            json.dumps([{"data": t["data"], "annotations": t["predictions"]} for t in tasks])
        )
    (rows,) = read_files([str(path)], LabelOptions())
    return {
        row["text"]: [(a["start"], a["end"], a["polarity"]) for a in row["aspects"]] for row in rows
    }


@pytest.mark.parametrize("suffix", WRITERS)
@given(
    st.lists(
        st.tuples(st.sampled_from(WORDS), st.sampled_from([None, *POLARITY_NAMES])), max_size=6
    )
)
def test_every_form_is_read_back_as_written(tmp_path_factory, suffix, words):
    text, aspects = "The", []
    for word, polarity in [*words, ("cup", "neutral")]:
        text += f" {word}"
        if polarity and word[0] not in "=-":
            place = {"start": len(text) - len(word), "end": len(text)}
            aspects.append(Aspect(term=word, **place, polarity=polarity, confidence=0.5))
    suggestions = [Suggestion(text, "neutral", aspects), Suggestion("We left.", "negative", [])]
    assert written_and_read(suggestions, tmp_path_factory.getbasetemp() / f"picks{suffix}") == {
        text: [(one.start, one.end, one.polarity) for one in aspects],
        "We left.": [],
    }


def test_a_formula_stays_text_in_a_spreadsheet(tmp_path):
    import openpyxl

    suggestions = [Suggestion("=1+1 is the price", "neutral", [])]
    for suffix in (".csv", ".xlsx"):
        WRITERS[suffix](suggestions, tmp_path / f"picks{suffix}")
    assert (tmp_path / "picks.csv").read_text().splitlines()[1].startswith("'=1+1")
    assert openpyxl.load_workbook(tmp_path / "picks.xlsx").active["A2"].data_type == "s"


def test_picks_are_doubtful_and_varied():
    doubts = [{"tea": 0.5}, {"tea": 0.5}, {"tea": 0.5}, {"cake": 0.0}, {"wine": 0.5}]
    assert select_uncertain(doubts, 2) == [0, 4]
    assert select_uncertain(doubts, 9) == [0, 4, 1, 2, 3]


def test_picks_are_new_and_carry_the_models_answers(cli, lines, joint, tmp_path):
    rows = toy_tasks.rows("mentions", 200, seed=3)
    reviews = write_lines(tmp_path / "reviews.jsonl", [{"text": row["text"]} for row in rows * 2])
    labelled = write_lines(tmp_path / "labelled.jsonl", rows[:150])
    out = tmp_path / "picks.csv"
    arguments = ("suggest", reviews, "--model", joint, "--out", out, "--labels", labelled)
    assert lines(*arguments, "--count", 20, "--json")[0]["sentences"] == 20

    (picks,) = read_files([str(out)], LabelOptions())
    keys = {text_key(one["text"]) for one in picks}
    assert len(keys) == 20 and keys.isdisjoint(text_key(row["text"]) for row in rows[:150])
    answers = sentilare.load(joint).predict([one["text"] for one in picks])
    for pick, answer in zip(picks, answers, strict=True):
        assert [(one["start"], one["polarity"]) for one in pick["aspects"]] == [
            (one.start, one.polarity) for one in answer.aspects
        ]
    assert "may hold corrections" in cli(*arguments)[1]
