import json
import tarfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sentilare.errors import SentilareError
from sentilare.readers.examples import read_examples, stream_examples, tasks_in
from sentilare.readers.options import LabelOptions
from sentilare.records import Example, Rejected

with_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)


def labelled(path, task="sentiment", **options):
    return [(e.text, e.label) for e in read_examples(path, task, LabelOptions(**options))]


def test_a_class_is_the_same_however_its_number_is_written(write):
    rows = "".join(json.dumps({"text": "A", "label": x}) + "\n" for x in (3, "3", 3.0, " 3.0", 0))
    examples = read_examples(write("d.jsonl", rows), "sentiment")
    assert [(e.id, e.label) for e in examples] == [*((n, "3") for n in "1234"), ("5", "0")]


def test_a_rating_is_the_label_only_without_one(write):
    assert labelled(write("d.csv", "Text;Stars\nFine;4,0\n")) == [("Fine", "4")]
    both = write("d.csv", "text,stars,label\nFine,4,good\n")
    assert labelled(both) == [("Fine", "good")]
    assert labelled(both, rating_field="stars") == [("Fine", "4")]


def test_sst_trees_become_prose(write):
    tokens = "`` It 's not 2\xa01\\/2 -LRB- or $ 3 -RRB- , is n't ` fun ' . ''"
    tree = "(1 " + " ".join(f"(2 {token})" for token in tokens.split(" ")) + ")\n"
    assert labelled(write("dev.txt", tree + "(4 Wow)\n")) == [
        ("\"It's not 2 1/2 (or $3), isn't 'fun'.\"", "1"),
        ("Wow", "4"),
    ]


trees = st.recursive(
    st.text("abc", min_size=1).map(lambda word: (f"(2 {word})", word)),
    lambda inner: st.tuples(inner, inner).map(
        lambda two: (f"(3 {two[0][0]} {two[1][0]})", f"{two[0][1]} {two[1][1]}")
    ),
)


@with_files
@given(tree=trees, cut=st.integers(1, 200))
def test_a_tree_gives_its_leaves_unless_it_is_cut(write, tree, cut):
    line, words = tree
    assert labelled(write("t.txt", line)) == [(words, line[1])]
    with pytest.raises(SentilareError, match="line 2: not a well-formed tree"):
        labelled(write("t.txt", f"{line}\n{line[: min(cut, len(line) - 1)]}"), format="sst")


def test_mr_is_cp1252(write, tmp_path):
    write("rt-polarity.neg", b"clich\xe9d \x85 and long . \n")
    write("rt-polarity.pos", b"a joy . \n")
    write("rt-polaritydata.README.1.0.txt", "About the data")
    assert labelled(str(tmp_path)) == [
        ("clichéd … and long .", "negative"),
        ("a joy .", "positive"),
    ]


def test_imdb_splits_in_a_folder_or_archive(write, tmp_path):
    write("aclImdb/train/neg/0_2.txt", "Dull.<br /><br />Very\x85dull.")
    write("aclImdb/train/unsup/0_0.txt", "Unlabelled.")
    write("aclImdb/train/urls_neg.txt", "an address\n")
    write("aclImdb/test/pos/0_9.txt", "Superb.")
    with tarfile.open(tmp_path / "imdb.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "aclImdb", "aclImdb")
    for path in (f"{tmp_path}/aclImdb", f"{tmp_path}/imdb.tar.gz"):
        assert labelled(f"{path}/train") == [("Dull.\n\nVery\x85dull.", "negative")]
        assert labelled(f"{path}/test") == [("Superb.", "positive")]
        with pytest.raises(SentilareError, match="holds test and train data; add the name"):
            labelled(path)


def test_newpos_brings_its_own_knowledge(write):
    path = write("dev_newpos.txt", "[['Good', \"n't\", 'flop'], [1, 2, 3], [1, 2, 0], 4]\n")
    (example,) = read_examples(path, "sentiment")
    assert (example.text, example.label) == ("Good n't flop", "4")
    assert [(w.start, w.end, w.pos, w.polarity) for w in example.annotation.words] == [
        (0, 4, "adjective", 1),
        (5, 8, "adverb", 0),
        (9, 13, "noun", -1),
    ]


def test_pairs(write):
    sick = write(
        "SICK.txt",
        "pair_ID\tsentence_A\tsentence_B\trelatedness_score\tentailment_judgment\r\n"
        "7\tA cat naps\tA pet rests\t4.5\tENTAILMENT\r\n",
    )
    assert read_examples(sick, "pair-classification") == [
        Example(text="A cat naps", pair="A pet rests", label="ENTAILMENT", id="7")
    ]
    assert labelled(sick, "pair-regression") == [("A cat naps", 4.5)]
    assert tasks_in(sick) == []
    row = 'main-news\theadlines\t2015\t0001\t2.500\t"Go\t"Stop"'
    sts = read_examples(write("sts-dev.csv", f"{row}\n{row}\tfrom\there\n"), "pair-regression")
    assert [(e.text, e.pair, e.label) for e in sts] == [('"Go', '"Stop"', 2.5)] * 2


@pytest.mark.parametrize(
    "content",
    [
        '{"text": "A. B. C. D.", "choices": ["Yes.", "No."], "label": 1}',
        "text,choice1,choice2,choice3,label\nA. B. C. D.,Yes.,No.,,1\n",
        "InputSentence1,InputSentence2,InputSentence3,InputSentence4,RandomFifthSentenceQuiz1,"
        "RandomFifthSentenceQuiz2,AnswerRightEnding\nA.,B.,C.,D.,Yes.,No.,2\n",
    ],
)
def test_choices(write, content):
    assert read_examples(write("d.csv", content), "multiple-choice") == [
        Example(text="A. B. C. D.", choices=("Yes.", "No."), label=1, id="1")
    ]


@pytest.mark.parametrize(
    ("task", "content", "words"),
    [
        ("sentiment", "text,label\nA,x\nB,\n", "d.csv, line 3: the label is missing"),
        ("sentiment", "text,label\nA,#N/A\n", "line 2: the label is missing"),
        ("sentiment", "text,mood\nA,x\n", "no 'label' among 'text', 'mood'"),
        ("sentiment", "text,label\n,x\n", "line 2: the text is empty"),
        ("sentiment", "text,label\nA,Good\nB,good\n", "line 3: two labels differ only in case"),
        ("sentiment", "text,label\nA,b,c\n", "line 2: the row has too few or too many"),
        ("sentiment", "text,label\n", "holds no examples"),
        ("sentiment", '{"text":"A","label":1}\n{"text":"B","stars":5}', "line 2: the label is"),
        ("sentiment", "[['a'], [1], [1], 1]\n[['a'], [1], [1], exit()]", "line 2: not a literal"),
        ("sentiment", "[['a', 'b'], [1], [1], 1]", "not lists of one length"),
        ("sentiment", "[['a'], [5], [1], 1]\n", "line 1: a tag id is not 0 to 4"),
        ("pair-regression", "text,pair,label\nA,B,high\n", "not a number"),
        ("pair-classification", "text,label\nA,x\n", "the second text is missing"),
        ("multiple-choice", "text,choice1,choice2,label\nA,B,C,2\n", "counted from 0"),
        ("summary", "text\nA\n", "no task 'summary'"),
    ],
)
def test_bad_labelled_data_is_an_error(write, task, content, words):
    with pytest.raises(SentilareError, match=words):
        read_examples(write("d.csv", content), task)


@pytest.mark.parametrize("task", ["sentiment", "aspect-extraction", "category-detection"])
def test_prediction_gets_one_item_for_each_input(write, task):
    assert list(stream_examples(write("d.txt", "One\n\nThree\n"), task)) == [
        Example(text=text, id=str(n)) for n, text in enumerate(["One", "", "Three"], 1)
    ]
    path = write("d.jsonl", '{"id": "a", "text": "", "stars": "many"}\n{oops\n{"text": "C"}\n')
    first, second, third = stream_examples(path, task)
    assert (first, third) == (Example(text="", id="a"), Example(text="C", id="3"))
    assert isinstance(second, Rejected)
