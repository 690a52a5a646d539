"""Labels as tools export them, and as people type them."""

import csv
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sentilare.errors import SentilareError
from sentilare.readers.examples import read_examples, stream_examples, tasks_in
from sentilare.readers.options import LabelOptions
from sentilare.records import Span

TEXT = "Crisp toast, rude chef."
JUDGED = [(TEXT, Span(6, 11), "positive"), (TEXT, Span(18, 22), "negative")]
SPANS = [
    {"start": 6, "end": 11, "text": "toast", "labels": ["positive"]},
    {"start": 18, "end": 22, "labels": ["negative"]},
]


def labelled(path, task, **options):
    examples = read_examples(path, task, LabelOptions(**options))
    return [(e.text, e.span or e.category, e.label) for e in examples]


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def table(*rows):
    csv.writer(buffer := io.StringIO()).writerows(rows)
    return buffer.getvalue()


def task_of(text, *values, **annotation):
    results = [{"from_name": "tag", "value": value} for value in values]
    return {"data": {"text": text}, "annotations": [{"result": results, **annotation}]}


EXPORTS = {
    "studio.json": json.dumps([task_of(TEXT, *SPANS), task_of("Skipped.", was_cancelled=True)]),
    "studio-min.json": json.dumps([{"text": TEXT, "tag": SPANS, "annotator": 3}], indent=1),
    "studio.csv": table(["text", "label"], [TEXT, json.dumps(SPANS)]),
    "doccano.jsonl": lines({"text": TEXT, "label": [[6, 11, "positive"], [18, 22, "negative"]]}),
    "entities.jsonl": lines(
        {
            "text": TEXT,
            "entities": [
                {"start_offset": s["start"], "end_offset": s["end"], "label": s["labels"][0]}
                for s in SPANS
            ],
        }
    ),
    "setfit.csv": table(
        ["text", "span", "label", "ordinal"],
        [TEXT, "toast", "positive", 0],
        [TEXT, "chef", "negative", 0],
    ),
    "pyabsa.txt": "Crisp $T$, rude chef.\ntoast\nPositive\nCrisp toast, rude $T$.\nchef\nNegative",
}


@pytest.mark.parametrize("name", EXPORTS)
def test_each_tools_spans_need_no_flag(write, name):
    path = write(name, EXPORTS[name])
    assert tasks_in(path) == ["aspect-extraction", "aspect-polarity"]
    assert labelled(path, "aspect-polarity") == JUDGED
    assert labelled(path, "aspect-extraction") == [(TEXT, None, {Span(6, 11), Span(18, 22)})]


@pytest.mark.parametrize("name", list(EXPORTS)[:5])
def test_spans_are_no_sentiment_label(write, name):
    with pytest.raises(SentilareError, match="the label is missing"):
        labelled(write(name, EXPORTS[name]), "sentiment")


def test_label_studios_unfinished_tasks_are_counted_and_can_be_predicted(write, caplog):
    twice = task_of("A", {"choices": ["good"]}, ground_truth=True)
    twice["annotations"] += task_of("A", {"choices": ["bad"]})["annotations"]
    tasks = [twice, task_of("B", was_cancelled=True), {"data": {"text": "C"}, "annotations": []}]
    path = write("d.json", json.dumps(tasks))
    assert labelled(path, "sentiment") == [("A", None, "good")]
    assert labelled(path, "sentiment", label_field="tag") == [("A", None, "good")]
    assert "left out 2 " in caplog.text
    assert [example.text for example in stream_examples(path, "sentiment")] == ["A", "B", "C"]


def test_doccanos_classes(write):
    rows = [{"text": "A", "label": ["food"]}, {"text": "B", "label": ["food", "price"]}]
    assert labelled(write("d.jsonl", lines(rows[0])), "sentiment") == [("A", None, "food")]
    path = write("d.jsonl", lines(*rows))
    assert labelled(path, "category-detection")[1] == ("B", None, {"food", "price"})
    with pytest.raises(SentilareError, match="line 2: the label is not a single name"):
        labelled(path, "sentiment")


def test_setfits_ordinal_picks_the_mention(write):
    header = "text,span,label,ordinal\n"
    path = write("d.csv", header + "Old bun or new bun,bun,good,1\n")
    assert labelled(path, "aspect-polarity")[0][1] == Span(15, 18)
    with pytest.raises(SentilareError, match="line 2: the span does not occur that often"):
        labelled(write("d.csv", header + "A bun,bun,good,1\n"), "aspect-polarity")


def test_pyabsa_with_a_line_missing_is_an_error(write):
    with pytest.raises(SentilareError, match="line 4: expected three lines"):
        labelled(write("d.txt", "A $T$\nbun\nPositive\nA $T$\nPositive\n"), "aspect-polarity")


def test_one_column_for_each_category(write, caplog):
    path = write("d.csv", "text,Food,Price\nA,Positive,Negative\nB,,Positive\nC,Unknown,-\n")
    options = {"category_field": ["food", "price"], "ignore_label": "unknown"}
    assert labelled(path, "category-polarity", **options) == [
        ("A", "food", "positive"),
        ("A", "price", "negative"),
        ("B", "price", "positive"),
    ]
    found = [label for _, _, label in labelled(path, "category-detection", **options)]
    assert found == [{"food", "price"}, {"price"}, set()]
    assert "left out 1 " in caplog.text
    with pytest.raises(SentilareError, match="no 'drinks' among"):
        labelled(path, "category-polarity", category_field="drinks")


def test_an_extra_opinions_key_does_not_replace_the_categories(write):
    row = {"text": "A", "categories": ["food"], "opinions": [{"aspect": "toast"}]}
    assert labelled(write("d.jsonl", lines(row)), "category-detection") == [("A", None, {"food"})]


@pytest.mark.parametrize(
    ("task", "content", "label"),
    [
        ("sentiment", "text,label,stars,mood\nA,x,5,glad\n", "glad"),
        ("aspect-polarity", "text,term,label,mood\nA,A,x,glad\n", "glad"),
        ("category-polarity", '{"text":"A","categories":[{"category":"c","mood":"glad"}]}', "glad"),
        ("pair-regression", "text,pair,score,mood\nA,B,1,2.5\n", 2.5),
        ("multiple-choice", "text,choice1,choice2,label,mood\nA,B,C,0,1\n", 1),
        ("sentiment", '{"text": "A", "label": "x", "Mood": "glad"}', "glad"),
    ],
)
def test_the_label_can_be_named(write, task, content, label):
    assert labelled(write("d.csv", content), task, label_field="mood")[0][2] == label


@pytest.mark.parametrize("gap", ["NA", "-", "", "n/a", "#N/A"])
def test_a_gap_is_no_class_and_can_be_left_out(write, caplog, gap):
    path = write("d.csv", f"text,label\nA,good\nB,{gap}\nC,bad\n")
    with pytest.raises(SentilareError, match=f"line 3: the label is missing.*-label='{gap}'"):
        labelled(path, "sentiment")
    assert [text for text, _, _ in labelled(path, "sentiment", ignore_label=gap)] == ["A", "C"]
    assert "left out 1 " in caplog.text


def test_a_dash_beside_a_plus_is_a_class(write):
    path = write("d.csv", "text,label\nA,-\nB,+\n")
    assert [label for _, _, label in labelled(path, "sentiment")] == ["-", "+"]


def test_an_ignored_number_may_be_written_in_any_way(write):
    rows = [{"text": "A", "label": label} for label in (-1, -1.0, "-1", [-1], 1)]
    path = write("d.jsonl", lines(*rows))
    assert labelled(path, "sentiment", ignore_label="-1") == [("A", None, "1")]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    before=st.text("ab 😀é", max_size=6),
    pads=st.tuples(st.integers(0, 2), st.integers(0, 2)),
    has_term=st.booleans(),
    in_units=st.booleans(),
)
def test_a_span_lands_on_its_term(write, before, pads, has_term, in_units):
    text = f"{before}  toast  was dry"
    start = (len(before.encode("utf-16-le")) // 2 if in_units else len(before)) + 2
    row = {"text": text, "start": start - pads[0], "end": start + 5 + pads[1], "label": "bad"}
    path = write("d.jsonl", lines(row | ({"term": "toast "} if has_term else {})))
    offsets = "utf-16" if in_units and not has_term else "characters"
    ((_, span, _),) = labelled(path, "aspect-polarity", offsets=offsets)
    assert text[span.start : span.end] == "toast"


def test_offsets_in_utf_16_units_are_never_misread(write):
    path = write(
        "d.jsonl", lines({"text": f"🍞🍞 {TEXT}", "start": 11, "end": 16, "label": "good"})
    )
    with pytest.raises(SentilareError, match=r"UTF-16.*--offsets utf-16"):
        labelled(path, "aspect-polarity")
    with pytest.raises(SentilareError, match="UTF-16"):
        tasks_in(path)


def test_repeats_and_conflicts_are_counted(write, caplog):
    path = write("d.csv", "text,category,label\nA,food,good\nA,food,good\nA,price,conflict\n")
    assert labelled(path, "category-polarity") == [("A", "food", "good")]
    assert "left out 1 of the aspects, as repeats" in caplog.text
    assert "left out 1 of the aspects, as labelled conflict" in caplog.text
