"""Annotator 2's cleaning, words and sentences."""

import textwrap
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sentilare
from sentilare.text import review_words
from sentilare.text.cleaning import Cleaned
from sentilare.text.words import split_words

PARTS = [
    *"ab I.'\"’!?-,:1/\n\t()<>&;•😀好。\u200d\u200b\xa0\ud800\x00",
    *("<br />", "<b>", "</p>", "&amp;", "&#39;", "&#128525;", "&#0;", "[b]", "❤️", ":)"),
    *("Good", "dont", "Mr.", ".com", "www.", "..", "\n\n", "1. "),
]
texts = st.one_of(st.text(), st.lists(st.sampled_from(PARTS)).map("".join))


def split(text):
    one = sentilare.annotate(text, attention="prior")
    bounds = pairwise([*one.sentence_start, len(one.words)])
    return " | ".join(" ".join(word.text for word in one.words[a:b]) for a, b in bounds)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It was excellent.Terrible tea.", "It was excellent . | Terrible tea ."),
        ("good.the rest is not", "good . | the rest is not"),
        ("Lovely terrace!Rude waiter?!Yes.", "Lovely terrace ! | Rude waiter ?! | Yes ."),
        ("It cost $3.50.The end.5 stars", "It cost $ 3.50 . | The end . | 5 stars"),
        ("Lovely!😍 Awful. 🤮 Never", "Lovely ! 😍 | Awful . 🤮 | Never"),
        ("Great pizza😍 The wine :( was off", "Great pizza 😍 | The wine :( was off"),
        ("See example.com for the 2.5 inch v1.2.", "See example.com for the 2.5 inch v1.2 ."),
        (
            "At http://a.org/x?y=1&b=2. Or a.co.uk.Yes",
            "At http://a.org/x?y=1&b=2 . | Or a.co.uk . | Yes",
        ),
        ("Mail j.lee@example.org today", "Mail j.lee@example.org today"),
        ("Dr.Lee of the U.S. Navy, e.g. Tom", "Dr. Lee of the U.S. Navy , e.g. Tom"),
        ("At 5 p.m. It was 8 oz. of No.1 tea", "At 5 p.m. | It was 8 oz. of No.1 tea"),
        ('"Wow!" she said. (Really.) Yes', '" Wow ! " she said . | ( Really . ) | Yes'),
        ("so... so...Then", "so ... so ... | Then"),
        ("I dont like food/service w/ 1/2", "I do nt like food / service w/ 1/2"),
        ("I loved the pizza\n\nService was awful", "I loved the pizza | Service was awful"),
        ("Loved the pasta\r\nWine was poor", "Loved the pasta | Wine was poor"),
        ("good food\nbad service", "good food | bad service"),
        ("Pros:\n-bright screen\n+good price", "Pros : | - bright screen | + good price"),
        ("1. Good keys\n2.Bad fan\n3) meh", "1 . Good keys | 2 . Bad fan | 3 ) meh"),
        ("✅ fast\n❌ loud\n😍", "✅ fast | ❌ loud 😍"),
        ("• fast • loud", "• fast | • loud"),
        ("We went to the\nRitz", "We went to the Ritz"),
        ("The tea was really\ngood and hot.", "The tea was really good and hot ."),
        ("Fine.<br /><br />Bad<BR>Rude<p>so", "Fine . | Bad | Rude | so"),
        ('<a href="x.html">Fine</a> <b>tea</b>', "Fine tea"),
        ("I don&#39;t like fish &amp; chips", "I do n&#39;t like fish &amp; chips"),
        ("AT&T; <3 <grin> 1 < 2", "AT&T ; <3 < grin > 1 < 2"),
        ("<br> \u200b", ""),
    ],
)
def test_words_and_sentences(text, expected):
    assert split(text) == expected


@pytest.mark.parametrize("width", [40, 60, 72, 80])
def test_hard_wrapping_changes_no_sentence(width):
    text = (
        "We came here on a wet Tuesday with Anna and her brother from Leeds, and I must say that "
        "the welcome could not have been warmer. The soup came first, then a plate of Cornish "
        "sardines that I would cross the country for. Only the bill, which took until 11 at night "
        "to arrive, let the evening down."
    )
    assert split(textwrap.fill(text, width)) == split(text)
    assert split(text).count("|") == 2


@pytest.mark.parametrize(
    ("text", "signs"),
    [
        ("THE ROOM WAS DIRTY. I HATED THE AWFUL BREAKFAST.", {"DIRTY": -1, "AWFUL": -1}),
        ("The room was DIRTY and the staff were RUDE.", {"DIRTY": -1}),
        ("Great Battery And Beautiful Screen, Terrible Speakers", {"Beautiful": 1, "Terrible": -1}),
        ("The bread was excellent.Terrible coffee though.", {"excellent": 1, "Terrible": -1}),
        ("The pizza was lovely!😍 The wine was awful.🤮", {"awful": -1}),
        (
            "Pros:\n-bright screen\n-excellent keyboard\nCons:\n-terrible battery\n+good price",
            {"excellent": 1, "terrible": -1, "good": 1},
        ),
        ("The &quot;fresh&quot; fish &amp; chips.", {"&quot;": 0, "&amp;": 0}),
    ],
)
def test_polarities(text, signs):
    found = {word.text: word.polarity for word in sentilare.annotate(text).words}
    assert {word: found[word] for word in signs} == signs


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a<br/>b&nbsp;c &amp;amp; d&#x2019;s", "a\nb c & d's"),
        ("un<i>real</i>\u200bly [b]so[/b]<!-- x --><script>f()</script>", "unreally so"),
        ("Terrible😡😡!ok❤️ 👨‍👩‍👧x&#128525;", "Terrible 😡😡 !ok ❤️ 👨‍👩‍👧 x 😍"),
        ("R&D; &notes; a <b and c> 350°F café", "R&D; &notes; a <b and c> 350°F café"),
    ],
)
def test_cleaning(text, expected):
    assert Cleaned([text]).texts == [expected]


@given(st.lists(texts, min_size=1, max_size=4))
def test_each_clean_character_leads_back_to_its_source(batch):
    cleaned = Cleaned(batch)
    for row, (text, clean) in enumerate(zip(batch, cleaned.texts, strict=True)):
        at = np.arange(len(clean))
        start, end = cleaned.original_spans(np.full(len(at), row), at, at + 1)
        assert (np.diff(start) >= 0).all()
        for character, a, b in zip(clean, start, end, strict=True):
            assert 0 <= a <= b <= len(text)
            assert character.isspace() or Cleaned([text[a:b]]).texts == [character]


@given(st.lists(texts, max_size=4))
def test_words_cover_the_clean_text_once_and_in_order(batch):
    words = split_words(batch, 2)
    for text, (first, last) in zip(batch, pairwise(words.text_bounds), strict=True):
        spans = list(zip(words.start[first:last], words.end[first:last], strict=True))
        assert all(start < end for start, end in spans)
        assert all(one[1] <= two[0] for one, two in pairwise(spans))
        joined = "".join(Cleaned([text[start:end] for start, end in spans]).texts)
        assert "".join(joined.split()) == "".join(Cleaned([text]).texts[0].split())


@given(
    st.sampled_from(["ok", "The", "Tea", "no", "etc", "Mr", "www", "http", "dont", "com", "nt"]),
    st.text(review_words._MARKS, max_size=4),
)
def test_the_shortcut_for_plain_words_changes_nothing(word, marks):
    assert review_words.split_chunk(word + marks) == review_words._split(word + marks)
