import pytest

from sentilare import SentilareError
from sentilare.readers.examples import read_examples
from sentilare.readers.labelled import read_labelled
from sentilare.readers.options import LabelOptions
from support import write_lines


def file_of(tmp_path, column, values):
    rows = [{"text": f"Visit {number}", column: value} for number, value in enumerate(values)]
    return str(write_lines(tmp_path / "a.jsonl", rows))


@pytest.mark.parametrize(
    "labels",
    [
        ("negative", "negative."),
        ("very good", "very  good"),
        ("very good", "Very_good"),
        ("non-food", "nonfood"),
        ("good", '"good"!'),
        ("1 star", "1-star"),
    ],
)
def test_labels_that_differ_only_in_punctuation_or_spacing_are_an_error(tmp_path, labels):
    path = file_of(tmp_path, "label", labels)
    for read in (read_examples, lambda *_: list(read_labelled(path, LabelOptions()))):
        with pytest.raises(SentilareError, match=r"line 2: .* only in punctuation or spacing"):
            read(path, "sentiment")


@pytest.mark.parametrize(
    "labels",
    [
        ("-1", "1"),
        ("+", "-"),
        ("1.5", "15"),
        ("1.5 stars", "15 stars"),
        ("score -1", "score 1"),
        ("A+", "A", "A-"),
        ("1-2", "12"),
        (":)", ":("),
    ],
)
def test_signs_and_decimal_points_tell_classes_apart(tmp_path, labels):
    examples = read_examples(file_of(tmp_path, "label", labels), "sentiment")
    assert tuple(example.label for example in examples) == labels


@pytest.mark.parametrize("stray", [55, 0])
def test_a_rating_outside_its_files_scale_is_no_class(tmp_path, stray):
    path = file_of(tmp_path, "stars", [1, 2, 3, 4, 5] * 3 + [stray])
    with pytest.raises(SentilareError, match=f"line 16: the rating {stray} .* scale of 1-5"):
        read_examples(path, "sentiment")
    assert len(read_examples(path, "sentiment", LabelOptions(ignore_label=str(stray)))) == 15
    assert len(read_examples(path, "sentiment", LabelOptions(rating_scale="0-100"))) == 16


@pytest.mark.parametrize("ratings", [range(5), range(3), range(2), range(-1, 2), range(11)])
def test_classes_may_be_counted_from_zero_or_around_it(tmp_path, ratings):
    examples = read_examples(file_of(tmp_path, "rating", [*ratings] * 4), "sentiment")
    assert {example.label for example in examples} == set(map(str, ratings))
