from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sentilare.inference import codes
from sentilare.inference.encoding import ExampleEncoder, UnusableExample
from sentilare.inference.heads.head import ModelOutput
from sentilare.inference.heads.terms import TagsHead
from sentilare.inference.spec import BertIlSpec, HeadSpec, ModelSpec
from sentilare.knowledge.annotator import Annotator
from sentilare.knowledge.tables import knowledge_table
from sentilare.models import backbone
from sentilare.records import OTHER, POS_NAMES, Example, Span

ANNOTATOR = Annotator(attention="prior")
annotate = partial(knowledge_table, ANNOTATOR)
PARTS = [
    " ",
    "  ",
    "\n",
    "good",
    "awful",
    "xyzzy",
    "don’t",
    ".",
    "😀",
    "好",
    "É",
    "[SEP]",
    "<mask>",
    "<br />",
    "<b>",
    "&amp;",
    "&eacute;",
    '"',
]
texts = st.lists(st.sampled_from(PARTS), max_size=25).map("".join)


@pytest.fixture(scope="module", params=["bert", "roberta"])
def tokenizer(request, tiny):
    return backbone.load_tokenizer(str(tiny(request.param)))


@pytest.fixture(scope="module")
def subwords(tokenizer):
    return backbone.subwords_of(tokenizer, ModelSpec(annotator=ANNOTATOR.identity))


def decoded_targets(example, encoded):
    head = TagsHead("tags", HeadSpec())
    return head.answer(example, ModelOutput(encoded, {"tags": head.targets(example, encoded)}, {}))


def encode(subwords, task, example, windows=True, **fields):
    spec = ModelSpec(annotator=ANNOTATOR.identity, task=task, **fields)
    return spec, ExampleEncoder(spec, subwords).encode([example], annotate, windows=windows)[0]


def shown(tokenizer, one):
    return "".join(
        tokenizer.decode(codes.ids(one.codes).tolist(), skip_special_tokens=True).split()
    )


@given(st.lists(texts, min_size=1, max_size=3))
def test_each_piece_has_the_knowledge_of_the_first_word_that_it_overlaps(
    tokenizer, subwords, batch
):
    annotations = ANNOTATOR.annotate(batch).annotations()
    for annotation, pieces in zip(annotations, subwords.split_each(annotate(batch)), strict=True):
        previous = None
        for code, (start, end) in zip(pieces.codes, pieces.spans, strict=True):
            word = next((w for w in annotation.words if w.start < end and start < w.end), None)
            expected = (POS_NAMES.index(word.pos), word.polarity + 1) if word else (OTHER, 1)
            assert (codes.pos(code), codes.polarity_row(code)) == expected
            assert codes.has(code, codes.BEGINS_WORD) == (word is None or word != previous)
            previous = word
        special = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
        assert not special & set(codes.ids(pieces.codes).tolist())


def test_pairs_are_framed_as_the_tokenizer_frames_them(tokenizer, subwords):
    example = Example(text="Good soup.", pair="Bad wine!")
    (one,) = encode(subwords, "pair-classification", example)[1].inputs
    expected = tokenizer(example.text, example.pair, return_token_type_ids=True)
    assert codes.ids(one.codes).tolist() == expected["input_ids"]
    assert codes.has(one.codes, codes.SECOND_SEGMENT).tolist() == expected["token_type_ids"]


@given(texts, st.integers(8, 20))
def test_windows_hold_all_of_a_text_and_fit(subwords, text, limit):
    _, encoded = encode(subwords, "sentiment", Example(text=text), max_length=limit)
    content = np.concatenate([one.codes[1:-1] for one in encoded.inputs])
    assert content.tolist() == subwords.split_each(annotate([text]))[0].codes.tolist()
    assert max(len(one.codes) for one in encoded.inputs) <= limit
    assert encoded.too_long == (len(encoded.inputs) > 1)


@given(st.integers(0, 40), st.integers(0, 40))
def test_an_aspect_is_never_the_part_that_is_cut(tokenizer, subwords, before, after):
    text = "good " * before + "wine list" + " bad" * after
    example = Example(text=text, span=Span(5 * before, 5 * before + 9))
    (marked,) = encode(subwords, "aspect-polarity", example, max_length=32)[1].inputs
    assert len(marked.codes) <= 32
    assert shown(tokenizer, marked).startswith("winelist") and "[winelist]" in shown(
        tokenizer, marked
    )
    head = BertIlSpec(mode="no-glove", trained_layers=0, glove_width=0)
    (pooled,) = encode(subwords, "aspect-polarity", example, max_length=32, bert_il=head)[1].inputs
    assert (
        shown(tokenizer, replace(pooled, codes=pooled.codes[slice(*pooled.aspect)])) == "winelist"
    )


def test_the_papers_format_cannot_tell_two_mentions_apart(subwords):
    mentions = [Example(text="a soup , a soup", span=Span(start, start + 4)) for start in (2, 11)]
    for marked in (True, False):
        first, second = (
            encode(subwords, "aspect-polarity", e, mark_mention=marked)[1] for e in mentions
        )
        same = np.array_equal(codes.ids(first.inputs[0].codes), codes.ids(second.inputs[0].codes))
        assert same != marked


def test_a_category_is_lower_case_words(tokenizer, subwords):
    example = Example(text="ok", category="FOOD#STYLE_OPTIONS", target="LOCATION1")
    (one,) = encode(subwords, "category-polarity", example)[1].inputs
    assert shown(tokenizer, one) == "location1foodstyleoptionsok"


def test_an_aspect_that_cannot_fit_is_refused(subwords):
    with pytest.raises(UnusableExample, match="never cut"):
        encode(
            subwords, "aspect-polarity", Example(text="soup " * 9, span=Span(0, 44)), max_length=12
        )
    with pytest.raises(UnusableExample, match="`span`"):
        encode(subwords, "aspect-polarity", Example(text="soup"))


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["xyzzy", "wine list", "café"]),
            st.sampled_from([" ", "/", " , "]),
            st.booleans(),
        )
    )
)
def test_tags_lead_back_to_the_same_spans(subwords, parts):
    text, spans = "", set()
    for term, separator, is_term in parts:
        spans |= {Span(len(text), len(text) + len(term))} if is_term else set()
        text += term + separator
    example = Example(text=text, label=frozenset(spans))
    _, encoded = encode(subwords, "aspect-extraction", example, max_length=24)
    assert decoded_targets(example, encoded).label == spans


MESSY = "<p>Great caf&eacute;😍<br />The <b>fish &amp; chips</b> don&#39;t</p>"
CLEAN = "\n\nGreat café 😍\nThe fish & chips don't\n\n"


@pytest.mark.parametrize("task", ["sentiment", "aspect-extraction"])
def test_a_model_reads_a_text_as_it_reads_the_clean_one(subwords, task):
    messy, clean = (encode(subwords, task, Example(text=t))[1].inputs[0] for t in (MESSY, CLEAN))
    assert messy.codes.tolist() == clean.codes.tolist()
    assert messy.first_tokens.tolist() == clean.first_tokens.tolist()


def test_a_term_is_found_in_the_original_text(tokenizer, subwords):
    terms = ("caf&eacute;", "fish &amp; chips")
    spans = frozenset(Span(MESSY.index(t), MESSY.index(t) + len(t)) for t in terms)
    example = Example(text=MESSY, label=spans)
    _, encoded = encode(subwords, "aspect-extraction", example)
    assert decoded_targets(example, encoded).label == spans
    messy, clean = (
        encode(subwords, "aspect-polarity", Example(text=text, span=span))[1].inputs[0].codes
        for text, span in ((MESSY, max(spans)), (CLEAN, Span(19, 31)))
    )
    assert messy.tolist() == clean.tolist()


@pytest.mark.parametrize(("version", "terms"), [(1, ["pizza\nStaff"]), (2, ["pizza", "Staff"])])
def test_a_term_ends_with_its_sentence(tokenizer, version, terms):
    annotator = Annotator(attention="prior", version=version)
    spec = ModelSpec(annotator=annotator.identity, task="aspect-extraction")
    example = Example(text="Good pizza\nStaff rude", label=frozenset([Span(5, 16)]))
    encoder = ExampleEncoder(spec, backbone.subwords_of(tokenizer, spec))
    (encoded,) = encoder.encode([example], lambda texts: knowledge_table(annotator, texts))
    found = decoded_targets(example, encoded)
    assert [aspect.term for aspect in found.aspects] == terms
