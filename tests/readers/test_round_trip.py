"""What `suggest` writes, and what labelling tools then export, comes back as it was labelled."""

import csv
import json

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sentilare.readers.examples import read_examples
from sentilare.readers.reviews import ReviewStream
from sentilare.records import Aspect, Span
from sentilare.spreadsheet import escape_formula, unescape_formula
from sentilare_training.recipes.suggest.writers import WRITERS, Suggestion

WORDS = ["tea", "ab", "😀", "😀😀", "é", "=1+1", "-ish", "'-ish", "''+", "'tis", "a;-b", "a;'@b"]
WORDS += ['"so"', '"=', "a,b", "[x]", "\\", "10", "Total", "#1"]
ANNOTATION = {"annotator": 1, "annotation_id": 1, "lead_time": 2.5}


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def judged(path):
    examples = read_examples(str(path), "aspect-polarity")
    return [(example.text, example.span, example.label) for example in examples]


def submitted_in_label_studio(path):
    tasks = json.loads(path.read_text())
    path.write_text(json.dumps([{**task, "annotations": task["predictions"]} for task in tasks]))
    return path


def exported_by_doccano(path):
    rows = map(json.loads, path.read_text().splitlines())
    path.write_text(lines(*({"id": at, **row, "Comments": []} for at, row in enumerate(rows))))
    return path


def saved_as_workbook(path):
    book = openpyxl.Workbook()
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.reader(file):
            book.active.append(row)
    book.save(path := path.with_suffix(".xlsx"))
    return path


@pytest.mark.parametrize(
    ("suffix", "edit"),
    [
        *[(suffix, None) for suffix in WRITERS if suffix != ".json"],
        (".json", submitted_in_label_studio),
        (".jsonl", exported_by_doccano),
        (".csv", saved_as_workbook),
    ],
)
@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.tuples(st.sampled_from(WORDS), st.booleans()), max_size=5), max_size=8))
def test_texts_and_terms_come_back_as_suggested(tmp_path_factory, suffix, edit, sentences):
    suggestions = []
    for number, words in enumerate([[], *sentences]):
        text, aspects = "", []
        for word, is_term in [*words, (f"cup{number}", True)]:
            text = f"{text} {word}".lstrip()
            place = {"start": len(text) - len(word), "end": len(text)}
            aspects += [Aspect(term=word, **place, polarity="negative", confidence=1)] * is_term
        suggestions.append(Suggestion(text, "neutral", aspects))
    WRITERS[suffix](suggestions, path := tmp_path_factory.mktemp("picks") / f"picks{suffix}")
    assert judged(edit(path) if edit else path) == [
        (text, Span(aspect.start, aspect.end), "negative")
        for text, _, aspects, _ in suggestions
        for aspect in aspects
    ]


@given(st.text("'\"; \t=-+@a"))
def test_the_guard_can_be_undone_and_leaves_no_formula(text):
    assert unescape_formula(guarded := escape_formula(text)) == text
    assert not any(cell.lstrip(' \t"').startswith((*"=-+@",)) for cell in guarded.split(";"))


def test_an_apostrophe_in_any_other_table_stays(write):
    path = write("r.csv", "text,label\n'-ish' is the word,bad\n")
    assert read_examples(path, "sentiment")[0].text == "'-ish' is the word"


def test_doccano_is_given_utf_16_units(tmp_path):
    aspect = Aspect(term="tea", start=3, end=6, polarity="positive", confidence=1)
    WRITERS[".jsonl"]([Suggestion("😀😀 tea", None, [aspect])], path := tmp_path / "picks.jsonl")
    assert json.loads(path.read_text())["label"] == [[5, 8, "positive"]]


@pytest.mark.parametrize("emoji", [1, 2, 3, 5])
@pytest.mark.parametrize("units_each", [1, 2])
def test_doccanos_form_needs_no_flag_in_either_unit(write, emoji, units_each):
    start = emoji * units_each + 8
    row = {"text": "😀" * emoji + " Lovely tea, truly", "label": [[start, start + 3, "good"]]}
    assert judged(write("d.jsonl", lines(row)))[0][1] == Span(emoji + 8, emoji + 11)


def test_each_of_doccanos_examples_comes_once_from_the_member_who_labelled_it(write, tmp_path):
    texts, term = ["Hot tea", "Wet bun", "We left"], [[4, 7, "good"]]
    members = {"admin": [[], [], []], "al": [term, [], []], "bo": [term, term, []]}
    for name, labels in members.items():
        rows = ({"id": at, "text": texts[at], "label": label} for at, label in enumerate(labels))
        write(f"{name}.jsonl", lines(*rows))
    examples = read_examples(str(tmp_path), "aspect-extraction")
    assert sorted((example.text, set(example.label)) for example in examples) == [
        ("Hot tea", {Span(4, 7)}),
        ("We left", set()),
        ("Wet bun", {Span(4, 7)}),
    ]


def test_label_studios_short_export_gives_its_ratings(write):
    rows = [{"id": n, "text": "A", "rating": [{"rating": n}], **ANNOTATION} for n in (1, 4)]
    path = write("d.json", json.dumps(rows))
    assert [example.label for example in read_examples(path, "sentiment")] == ["1", "4"]
    assert [review.rating for review in ReviewStream([path])] == [1, 4]


def test_label_studios_short_export_gives_each_tasks_newest_annotation(write):
    rows = [{"id": 1, "text": "A", "sentiment": name, **ANNOTATION} for name in ("good", "bad")]
    rows += [{"id": 2, "text": "B", "annotator": "", "annotation_id": None, "lead_time": None}]
    examples = read_examples(write("d.json", json.dumps(rows)), "sentiment")
    assert [(example.text, example.label) for example in examples] == [("A", "good")]
