from collections import Counter
from pathlib import Path

import pytest

from sentilare.errors import SentilareError
from sentilare.readers.benchmarks import paper_splits
from sentilare.readers.examples import read_examples, stream_examples, tasks_in


def test_files_are_found_by_name_and_splits_are_seeded(write, tmp_path):
    for name in ("neg", "pos"):
        write(f"deep/down/rt-polarity.{name}", "".join(f"{name} {i}\n" for i in range(50)))
    splits = paper_splits("mr", "sentiment", tmp_path)
    assert [len(part) for part in splits] == [80, 10, 10]
    assert len({example.text for part in splits for example in part}) == 100
    assert {example.label for example in splits.test} == {"negative", "positive"}
    assert splits == paper_splits("mr", "sentiment", str(tmp_path))


def test_sst_is_told_from_other_files_of_its_names(write, tmp_path):
    for name in ("train", "dev", "test"):
        write(f"trees/{name}.txt", f"(3 (2 A) (3 {name}))\n")
        write(f"other/{name}.txt", "Something else\n")
    splits = paper_splits("sst", "sentiment", tmp_path)
    assert [part[0].text for part in splits] == ["A train", "A dev", "A test"]


@pytest.mark.parametrize(
    ("dataset", "task", "words"),
    [
        ("sst2", "sentiment", "no benchmark 'sst2'"),
        ("lap14", "category-polarity", "has labels for aspect-extraction, aspect-polarity"),
        ("stsb", "pair-regression", "holds no sts-train.csv"),
        ("sick", "pair-regression", "differ; leave only one"),
    ],
)
def test_what_cannot_be_split_gets_a_message(write, tmp_path, dataset, task, words):
    write("a/SICK_train.txt", "one")
    write("b/SICK_train.txt", "another")
    with pytest.raises(SentilareError, match=words):
        paper_splits(dataset, task, tmp_path)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("dataset", "task", "sizes", "classes"),
    [
        # SentiLARE's Table 2
        ("sst", "sentiment", (8544, 1101, 2210), 5),
        ("mr", "sentiment", (8534, 1078, 1050), 2),
        ("imdb", "sentiment", (22500, 2500, 25000), 2),
        # Table 4
        ("lap14", "aspect-extraction", (1338, 150, 422), None),
        ("res14", "aspect-extraction", (1871, 150, 606), None),
        ("lap14", "aspect-polarity", (2163, 150, 638), 3),
        ("res14", "aspect-polarity", (3452, 150, 1120), 3),
        ("res14", "category-detection", (2891, 150, 800), None),
        ("res16", "category-detection", (1850, 150, 676), None),
        ("res14", "category-polarity", (3366, 150, 973), 3),
        ("res16", "category-polarity", (2150, 150, 751), 3),
        # Table 10
        ("storycloze", "multiple-choice", (1771, 100, 1871), 2),
        ("sick", "pair-classification", (4500, 500, 4927), 3),
        ("stsb", "pair-regression", (5749, 1500, 1379), None),
    ],
)
def test_the_papers_sizes(real_data, dataset, task, sizes, classes):
    splits = paper_splits(dataset, task, real_data, only_with_terms=True)
    assert tuple(map(len, splits)) == sizes
    assert classes in (None, len({example.label for part in splits for example in part}))


def counts(examples):
    found = Counter(example.label for example in examples)
    return [found[name] for name in ("positive", "negative", "neutral", "none", "conflict")]


@pytest.mark.real_data
def test_bert_ils_table_1(real_data):
    task = "category-polarity"
    train, dev, test = paper_splits("res14", task, real_data, none_class=True, train_v1=True)
    assert counts(train + dev) == [2176, 839, 501, 11508, 196]
    assert counts(test) == [657, 222, 94, 2975, 52]
    assert len(dev) == 150 * 5
    train, _, test = paper_splits("sentihood", task, real_data, none_class=True)
    assert counts(train) == [1626, 834, 0, 12548, 0]
    assert counts(test) == [810, 406, 0, 6300, 0]
    assert len(paper_splits("res16", task, real_data, none_class=True).test) == 676 * 12


@pytest.mark.real_data
def test_other_distributed_files(real_data):
    def path(name):
        return str(next(Path(real_data).rglob(name)))

    sentences = read_examples(path("Laptops_Test_Gold.xml"), "aspect-extraction")
    assert (len(sentences), sum(len(example.label) for example in sentences)) == (800, 654)
    assert len(list(stream_examples(path("*PhaseA.xml"), "aspect-extraction"))) == 800
    terms = list(stream_examples(path("*phaseB.xml"), "aspect-polarity"))
    assert {example.label for example in terms} == {None}
    spans = [example.span for example in terms]
    assert (len(spans) - spans.count(None), spans.count(None)) == (1134, 194)
    assert tasks_in(path("*phaseB.xml")) == ["aspect-extraction", "category-detection"]
    assert read_examples(path("SICK_trial.txt"), "pair-regression")[0].label == 3.6
    assert sum(map(len, paper_splits("yelp2", "sentiment", real_data))) == 14
