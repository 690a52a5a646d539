import json

import pytest

from sentilare.errors import SentilareError
from sentilare.readers.examples import read_examples, stream_examples, tasks_in
from sentilare.records import Span

ASPECT_TASKS = ["aspect-extraction", "aspect-polarity", "category-detection", "category-polarity"]
TEXT = " Rice & price: fine rice."
XML_2014 = """<?xml version="1.0" encoding="UTF-8"?>
<sentences>
  <sentence>
    <text> Rice &amp; price: fine rice.</text>
    <aspectTerms>
      <aspectTerm term="rice" polarity="positive" from="20" to="24"/>
      <aspectTerm term="price" polarity="conflict" from="8" to="13"/>
    </aspectTerms>
    <aspectCategories>
      <aspectCategory category="food" polarity="positive"/>
      <aspectCategory category="food" polarity="positive"/>
      <aspectCategory category="price" polarity="conflict"/>
    </aspectCategories>
  </sentence>
  <sentence><text>We left.</text></sentence>
</sentences>
"""
JSON_LINES = "\n".join(
    json.dumps(row)
    for row in [
        {
            "text": TEXT,
            "aspects": [
                {"term": "rice", "polarity": "positive"},
                {"start": 8, "end": 13, "polarity": "conflict"},
            ],
            "categories": [
                {"category": "food", "polarity": "positive"},
                {"category": "price", "polarity": "conflict"},
            ],
        },
        {"text": "We left.", "aspects": [], "categories": []},
    ]
)
CSV = f"""text,term,start,end,category,label
{TEXT},rice,20,24,food,positive
We left.,,,,,
{TEXT},price,,,price,conflict
"""
XML_2016 = """<Reviews><Review rid="r"><sentences>
  <sentence id="r:0"><text>Good tea, weak tea.</text><Opinions>
    <Opinion target="tea" category="DRINKS#QUALITY" polarity="positive" from="5" to="8"/>
    <Opinion target="tea" category="DRINKS#PRICES" polarity="positive" from="5" to="8"/>
    <Opinion target="tea" category="DRINKS#QUALITY" polarity="negative" from="15" to="18"/>
    <Opinion target="NULL" category="DRINKS#QUALITY" polarity="negative" from="2" to="9"/>
  </Opinions></sentence>
  <sentence id="r:1" OutOfScope="TRUE"><text>I drove.</text></sentence>
</sentences></Review></Reviews>"""


def labels(path, task, **options):
    return [(e.id, e.span or e.category, e.label) for e in read_examples(path, task, **options)]


@pytest.mark.parametrize("content", [XML_2014, JSON_LINES, CSV], ids=["xml", "json", "csv"])
def test_one_file_serves_all_four_tasks(write, content):
    path = write("data", content)
    assert tasks_in(path) == ASPECT_TASKS
    assert read_examples(path, "aspect-polarity")[0].text == TEXT
    assert [labels(path, task) for task in ASPECT_TASKS] == [
        [("1", None, {Span(8, 13), Span(20, 24)}), ("2", None, set())],
        [("1", Span(20, 24), "positive")],
        [("1", None, {"food", "price"}), ("2", None, set())],
        [("1", "food", "positive")],
    ]
    assert labels(path, "category-polarity", none_class=True) == [
        ("1", "food", "positive"),
        ("1", "price", "conflict"),
        ("2", "food", "none"),
        ("2", "price", "none"),
    ]


def test_semeval_2016(write):
    path = write("test.xml.gold", XML_2016)
    assert labels(path, "aspect-polarity") == [
        ("r:0", Span(5, 8), "positive"),
        ("r:0", Span(15, 18), "negative"),
    ]
    assert [row[1:] for row in labels(path, "category-polarity")] == [
        ("DRINKS#QUALITY", "positive"),
        ("DRINKS#PRICES", "positive"),
        ("DRINKS#QUALITY", "negative"),
    ]
    every = labels(path, "category-polarity", none_class=True)
    assert len(every) == 2 * 12
    assert ("r:0", "DRINKS#QUALITY", "conflict") in every


def test_sentihood(write):
    opinions = [
        {"sentiment": "Negative", "aspect": aspect, "target_entity": "LOCATION2"}
        for aspect in ("price", "price", "nightlife")
    ]
    rows = [{"opinions": opinions, "id": 0, "text": "LOCATION1/LOCATION2 is dear"}]
    path = write("sentihood-dev.json", json.dumps(rows, indent=4))
    (only,) = read_examples(path, "category-polarity")
    assert (only.id, only.target, only.category, only.label) == (
        "0",
        "LOCATION2",
        "price",
        "negative",
    )
    every = read_examples(path, "category-polarity", none_class=True)
    assert [example.label for example in every] == ["none"] * 5 + ["negative", "none", "none"]
    assert tasks_in(path) == ["category-detection", "category-polarity"]


def test_lists_may_be_names_in_a_cell(write):
    path = write("d.csv", "text,aspects,categories,stars\nTea and cake,Tea; cake,drinks;food,5\n")
    assert labels(path, "aspect-extraction") == [("1", None, {Span(0, 3), Span(8, 12)})]
    assert labels(path, "category-detection") == [("1", None, {"drinks", "food"})]
    assert tasks_in(path) == ["sentiment", "aspect-extraction", "category-detection"]


def test_prediction_gets_every_aspect(write):
    path = write("d.csv", "text,term\nTea and cake,Tea\nTea and cake,cake\nTea,\nTea,milk\n")
    first, second, *rejected = stream_examples(path, "aspect-polarity")
    assert [(e.id, e.span, e.label) for e in (first, second)] == [
        ("1", Span(0, 3), None),
        ("1", Span(8, 12), None),
    ]
    assert [row.line for row in rejected] == [4, 5]
    examples = stream_examples(write("d.xml", XML_2014), "aspect-polarity")
    assert [bool(example.span) for example in examples] == [True, True, False]


UNLABELLED = "<sentences><sentence><text>Hi</text></sentence></sentences>"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (XML_2014.replace('"20"', '"21"'), r"line 3: the offsets disagree.*'ice', not 'rice'"),
        (XML_2014.replace("&amp;", "&"), "line 4, column 18: malformed XML"),
        (XML_2014[:300], "malformed XML"),
        (XML_2014.replace(' polarity="conflict"', ""), "line 3: an aspect's polarity is missing"),
        ('<!DOCTYPE s [\n<!ENTITY a "b">]>' + UNLABELLED, "line 2: XML entity declarations"),
        (UNLABELLED, "has no aspect terms"),
        ("<?xml version='1.0'?><feed/>", "no <sentence> elements"),
        ("text,term,label\ntea or tea,tea,good\n", "line 2: the term occurs more than once"),
        ("text,start,end,label\ntea,1,9,good\n", "not a stretch of the text"),
        ("text,term,label\ntea,,good\n", "the aspect term is missing"),
        ('{"text": "tea", "aspects": [3]}', "neither an object nor a string"),
    ],
)
def test_bad_aspects_get_a_message_with_the_place(write, content, words):
    with pytest.raises(SentilareError, match=words):
        read_examples(write("data", content), "aspect-polarity")


@pytest.mark.parametrize(("term", "start"), [("rice", 0), ("PRICE", 11), ("tea", 25), ("Tea", 18)])
def test_a_term_without_offsets_may_be_in_another_case(tmp_path, term, start):
    path = tmp_path / "labels.jsonl"
    path.write_text(json.dumps({"text": "Rice, at a price. Tea is tea.", "term": term}))
    (example,) = read_examples(str(path), "aspect-extraction")
    assert example.label == {Span(start, start + len(term))}
