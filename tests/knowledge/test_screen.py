"""Annotator 2's `--fast`."""

import json
import random

import numpy as np
import pytest

import sentilare
from sentilare.errors import SentilareError
from sentilare.knowledge import context
from sentilare.knowledge.annotator import Annotator
from sentilare.knowledge.bounds import OPEN
from sentilare.knowledge.encoder import SentenceEncoder
from sentilare.knowledge.pack import Pack
from sentilare_cli.main import parse
from sentilare_prep.packs.build import build_pack
from support import sample_texts, write_lexicon, write_lines


@pytest.fixture(scope="module")
def fast():
    return Annotator(fast=True, version=2)


def counted_stages(annotator, monkeypatch):
    """The sentences that reach each stage from now on."""
    stages = annotator.scorer._stages
    seen = [[] for _ in stages]

    def watched(stage, sentences):
        return stage._replace(encode=lambda some: sentences.extend(some) or stage.encode(some))

    monkeypatch.setattr(annotator.scorer, "_stages", list(map(watched, stages, seen)))
    return seen


@pytest.mark.parametrize("attention", ["paper", "released"])
def test_each_stage_passes_on_less_and_the_signs_stay(attention, monkeypatch):
    texts, exact = sample_texts(), Annotator(attention=attention, version=2)
    fast = Annotator(attention=attention, fast=True, version=2)
    screened, rough, encoded = counted_stages(fast, monkeypatch)
    same = fast.annotate(texts).polarity == exact.annotate(texts).polarity
    assert same[exact.tag(texts).polarity == OPEN].mean() > 0.99
    assert len(encoded) < 0.4 * len(rough) and 0 < len(rough) < 0.7 * len(screened)


def test_a_sentence_gets_the_same_vectors_and_signs_in_any_batch(fast):
    texts = sample_texts()[:60]
    alone = np.concatenate([fast.annotate([text]).polarity for text in texts])
    assert (alone == fast.annotate(texts).polarity).all()
    int8 = fast.scorer._stages[1].encode
    assert np.allclose(int8(["Good tea.", "Vile soup."])[0], int8(["Good tea."])[0], atol=1e-6)


def test_torch_screens_as_the_export_does(fast, monkeypatch):
    """This is the path of a GPU."""
    encoder = SentenceEncoder(Pack().encoder_source, device="cpu")
    monkeypatch.setattr(context, "_cpu_encoder", lambda *_: encoder)
    on_torch, texts = Annotator(fast=True, version=2), [*sample_texts()[:20], "so " * 900]
    screen, _ = on_torch.scorer._stages
    assert np.allclose(screen.encode(texts), fast.scorer._stages[0].encode(texts), atol=1e-5)


def test_a_pack_without_a_screen_falls_back_on_steady_signs(tiny_pack):
    annotator = Annotator(tiny_pack, fast=True, version=2)
    assert len(annotator.scorer._stages) == 1
    assert (annotator._signs == tiny_pack.signs("paper", fast=True)).all()


def test_a_screen_is_fitted_to_ones_own_reviews(tiny_pack, tmp_path, capsys):
    lexicon, pack = write_lexicon(tmp_path / "lexicon.txt"), tmp_path / "pack"
    lexicon.write_text(
        "a\t1\t0.5\t0\tcheap#1\tlow in price\na\t2\t0\t0.8\tcheap#2\tof very poor quality\n"
    )
    chance, words = random.Random(0), " ".join(sample_texts()).replace(".", "").split()
    texts = [f"Very cheap {' '.join(chance.sample(words, 4))}" for _ in range(900)]
    write_lines(tmp_path / "reviews.jsonl", [{"text": text} for text in texts[:800]])
    flags = ["--out", pack, "--encoder", tiny_pack.encoder_source, "--sentiwordnet", lexicon]
    flags += ["--reviews", tmp_path / "reviews.jsonl", "--json"]
    parse(["knowledge", "build", *map(str, flags)]).run()
    assert json.loads(capsys.readouterr().out)["open_entries"] == 1

    fast = Annotator(Pack(pack), fast=True, version=2)
    tagged = fast.tag(texts[800:])
    unseen = fast.open_words(tagged, np.flatnonzero(tagged.polarity == OPEN))
    first, *_, last = fast.scorer._stages
    estimated, real = (
        fast.scorer.scores(unseen, s.encode(unseen.sentences)) for s in (first, last)
    )
    promised = Pack(pack).screen("paper").deviation[unseen.entry[0]]
    assert np.std(estimated - real) == pytest.approx(promised, rel=0.4)
    assert promised < np.std(real)
    with pytest.raises(SentilareError, match="Give it more reviews"):
        build_pack(tmp_path / "few", encoder=flags[3], sentiwordnet=lexicon, reviews=texts[:9])


@pytest.mark.real_data
def test_signs_stay_in_another_domain(fast, real_data):
    rows = sentilare.read_reviews(real_data / "electronics" / "flipkart_laptops.jsonl.gz")
    texts, exact = [row.text for row in rows][-3000:], Annotator(version=2)
    same = fast.annotate(texts).polarity == exact.annotate(texts).polarity
    assert same[exact.tag(texts).polarity == OPEN].mean() >= 0.996
