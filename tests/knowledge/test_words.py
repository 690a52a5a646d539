from itertools import pairwise

import nltk
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sentilare
from sentilare.knowledge.pack import Pack
from sentilare.text import chunk_table
from sentilare.text.words import split_words
from support import sample_texts

AWKWARD = [
    *"ab I.'\"’!?-,:1\n\t()😀好。\u200d\u00a0\u0085\ud800\x00",
    "n't",
    "'s",
    "..",
    "Mr.",
    "''",
]
texts = st.one_of(st.text(), st.lists(st.sampled_from(AWKWARD)).map("".join))


def words_of(text):
    return [word.text for word in sentilare.annotate(text, attention="prior", annotator=1).words]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I don't think it's Bob's.", "I do n't think it 's Bob 's ."),
        ("We cannot, won’t go", "We can not , wo n’t go"),
        ('He said "great food."', 'He said " great food . "'),
        ("$3.50 (1,000) at 5:30 p.m. ok", "$ 3.50 ( 1,000 ) at 5:30 p.m. ok"),
        ("well-made--truly...yes", "well-made -- truly ... yes"),
        ("the 'special' chefs' hats", "the ' special ' chefs ' hats"),
        ("great😀👍🏽 很好。", "great 😀 👍🏽 很好 。"),
    ],
)
def test_treebank_words(text, expected):
    assert words_of(text) == expected.split()


def test_sentences():
    text = 'Dr. Lee came. "Wow!" It was... fine... Very fine... It\'s shut'
    annotation = sentilare.annotate(text, attention="prior", annotator=1)
    firsts = [annotation.words[index].text for index in annotation.sentence_start]
    assert firsts == ["Dr.", '"', "It", "It"]


@given(st.lists(texts, max_size=4))
def test_words_cover_every_visible_character_once_and_in_order(batch):
    words = split_words(batch, 1)
    for text, (first, last) in zip(batch, pairwise(words.text_bounds), strict=True):
        spans = list(zip(words.start[first:last], words.end[first:last], strict=True))
        assert "".join(text[start:end] for start, end in spans) == "".join(text.split())
        assert all(start < end for start, end in spans)
        assert all(one[1] <= two[0] for one, two in pairwise(spans))
    assert set(words.text_bounds) <= set(words.sentence_bounds)


@given(st.lists(texts, min_size=1, max_size=4), st.sampled_from([1, 2]))
def test_a_text_is_annotated_alike_in_any_batch(batch, version):
    together = sentilare._annotator(None, "prior", False, version).annotate(batch).annotations()
    alone = [sentilare.annotate(text, attention="prior", annotator=version) for text in batch]
    assert list(together) == alone


def test_a_curly_apostrophe_is_a_straight_one():
    straight, curly = (sentilare.annotate(f"I don{mark}t like it").words for mark in "'’")
    assert [(w.start, w.pos, w.polarity) for w in straight] == [
        (w.start, w.pos, w.polarity) for w in curly
    ]
    assert (curly[2].text, curly[2].pos, curly[2].polarity) == (
        "n’t",
        "adverb",
        straight[2].polarity,
    )


def test_a_full_chunk_table_is_replaced(monkeypatch):
    before = words_of("Still the same words, isn't it?")
    monkeypatch.setattr(chunk_table, "_MAX_CHUNKS", 1)
    assert [words_of("Still the same words, isn't it?") for _ in range(2)] == [before] * 2


def test_tags_are_those_of_nltk_with_the_same_weights():
    model = Pack().tagger_model(1)
    reference = nltk.tag.PerceptronTagger(load=False)
    reference.model.classes = set(model.tags)
    reference.model.weights = {
        feature: {model.tags[tag]: int(row[tag]) for tag in row.nonzero()[0]}
        for feature, row in zip(model.features, model.weights, strict=True)
    }
    reference.tagdict = {
        w: model.tags[t] for w, t in zip(model.known_words, model.known_tags, strict=True)
    }
    words = split_words([*sample_texts(), "1999 42 -5 x-ray", "-START- -END-", "Hi"], 1)
    forms = [words.forms[form] for form in words.form]
    expected = [
        tag for a, b in pairwise(words.sentence_bounds) for _, tag in reference.tag(forms[a:b])
    ]
    assert [model.tags[tag] for tag in Pack().tagger(1).penn_tags(words)] == expected
