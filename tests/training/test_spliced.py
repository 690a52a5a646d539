import random

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import toy_tasks
from sentilare import SentilareError
from sentilare.flags import configure
from sentilare.inference import codes
from sentilare.knowledge.tables import knowledge_table
from sentilare.models import backbone
from sentilare.ratings import infer_scale
from sentilare.stored.export import export_model
from sentilare.stored.folder import ModelSource
from sentilare_training.config import PretrainConfig
from sentilare_training.data.clause_pools import rating_polarity
from sentilare_training.data.clauses import ClauseCutter
from sentilare_training.data.token_store import ROW
from sentilare_training.engine.ranks import join_ranks
from sentilare_training.objectives.spliced import SplicedPretraining
from support import finetune, prep, pretrain, read_lines, weights_of, write_lines
from tiny_models import FAMILIES

STARS = {"awful": 1, "bad": 2, "fine": 3, "good": 4, "great": 5}
POLARITY_BY_LAST_WORD = {"awful": 0, "bad": 0, "lunch": 1, "great": 2}


@pytest.fixture(scope="module")
def starred(tmp_path_factory):
    folder, draw = tmp_path_factory.mktemp("starred"), random.Random(0)
    rows = [
        {
            "text": f"The {draw.choice([*toy_tasks.THINGS])} was {word}! Ok. Visit {n}"
            + ". We came for lunch" * (n % 2),
            "stars": stars,
        }
        for n in range(60)
        for word, stars in STARS.items()
    ]
    prep(write_lines(folder / "reviews.jsonl", rows), folder / "corpus")
    return str(folder / "corpus")


@pytest.mark.parametrize(
    ("scale", "expected"),
    [
        ([1, 2, 3, 4, 5], "--  +"),
        ([0, 1], "-+"),
        ([-1, 0, 1], "- +"),
        (list(range(1, 11)), "---     ++"),
        ([4, 5], " +"),
    ],
)
def test_any_rating_scale_has_polarities(scale, expected):
    found = rating_polarity(np.array([*scale, np.nan]), infer_scale(scale))
    assert "".join("-=+ "[polarity + 1] for polarity in found) == expected + " "


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_each_token_has_its_own_reviews_polarity_and_the_joint_has_none(
    family, starred, tiny, tmp_path
):
    config = configure(
        PretrainConfig, data=starred, base=str(tiny(family)), out=tmp_path, variant="spliced"
    )
    job = SplicedPretraining(config, join_ranks())
    decode, joints = job.data.tokenizer.decode, set()
    for (example,) in job.splicer.draw(job.pools.train, 200, np.random.default_rng(0)):
        reads, target = example.supervision["aspect-polarity"]
        ids, taught = codes.ids(example.input.codes), reads[:, 0]
        seam = np.flatnonzero(np.diff(taught) > 1)[0] + 1
        for part in (slice(seam), slice(seam, None)):
            word = decode(ids[taught[part]].tolist()).strip("! ").split()[-1]
            assert set(target[part].argmax(1)) == {POLARITY_BY_LAST_WORD[word]}
        joints.add(joint := decode(ids[taught[seam - 1] + 1 : taught[seam]].tolist()).strip())
        assert "!" not in decode(ids[taught[:seam]].tolist())
        assert joint == "." or decode(ids[taught[seam:]].tolist()).strip()[0].islower()
    assert joints == {",", ".", "and", "but", ", though"}


def pooled(rows, base, folder):
    prep(write_lines(folder / "reviews.jsonl", rows), folder / "corpus")
    settings = {"base": str(base), "out": folder, "variant": "spliced", "held_out": 0}
    job = SplicedPretraining(
        configure(PretrainConfig, data=str(folder / "corpus"), **settings), join_ranks()
    )
    tokens, decode = codes.ids(job.data.store.codes), job.data.tokenizer.decode
    return [
        {decode(tokens[start : start + length].tolist()).strip(" .") for start, length in pool}
        for pool in job.pools.train
    ]


def test_an_exception_is_cut_off_and_does_not_get_its_reviews_stars(tiny_bert, tmp_path):
    texts = {"The soup was awful.": 1, "The soup was great.": 5}
    rows = [{"text": f"{t} Visit {n}", "stars": s} for n in range(80) for t, s in texts.items()]
    rows += [{"text": "The pizza was great, but the wine was awful.", "stars": 5}]
    rows += [{"text": "Though the staff was great; the pizza was awful.", "stars": 1}]
    negative, _, positive = pooled(rows, tiny_bert, tmp_path)
    assert negative == {"the soup was awful", "the pizza was awful"}
    assert positive == {"the soup was great", "the pizza was great"}


WORDS = st.sampled_from(["soup", "was", "butter", "good", ",", ".", "but", "However", ";"])


@given(st.lists(st.lists(WORDS, max_size=40).map(" ".join), min_size=1, max_size=4))
def test_clauses_lie_apart_inside_their_rows_and_hold_no_contrast(tiny_bert, texts):
    source = ModelSource.of_base(str(tiny_bert))
    tokenizer = backbone.load_tokenizer(source.name)
    subwords = backbone.subwords_of(tokenizer, source.spec)
    pieces, bounds = subwords.split(knowledge_table(source.annotator, texts))
    rows = np.zeros(len(texts), ROW)
    rows["start"], rows["length"] = bounds[:-1], np.diff(bounds)
    clauses = ClauseCutter(pieces.codes, subwords, 20).cut(rows)
    ends = clauses.start + clauses.length
    assert (ends[:-1] <= clauses.start[1:]).all() and (clauses.length <= 20).all()
    assert (bounds[clauses.row] <= clauses.start).all() and (ends <= bounds[clauses.row + 1]).all()
    for start, end in zip(clauses.start, ends, strict=True):
        words = tokenizer.decode(codes.ids(pieces.codes[start:end]).tolist()).split()
        assert not {"but", ";"} & set(words)
    assert clauses.features().shape[0] == len(ends)


def test_it_learns_and_its_head_starts_a_joint_models(starred, tiny_bert, tmp_path):
    base, settings = tmp_path / "base", {"max_steps": 150, "batch_size": 16, "held_out": 60}
    result = pretrain(starred, tiny_bert, base, variant="spliced", learning_rate=3e-3, **settings)
    assert result.held_out_before["token_accuracy"] < 0.6 < 0.8 < result.held_out["token_accuracy"]
    before, name = weights_of(base), "embeddings.word_embeddings.weight"
    assert torch.equal(
        before[name], transformers.AutoModel.from_pretrained(tiny_bert).state_dict()[name]
    )

    rows = [
        row | {"label": "Positive" if n % 2 else "Mixed"}
        for n, row in enumerate(toy_tasks.rows("aspects", 30))
    ]
    train = write_lines(tmp_path / "train.jsonl", rows)
    finetune("joint", train, base, tmp_path / "joint", max_steps=1, learning_rate=1e-9)
    after, head = weights_of(tmp_path / "joint"), "heads.{}.classifier.linear.weight".format
    learned = before[head("aspect-polarity")]
    torch.testing.assert_close(after[head("aspect-polarity")], learned[[0, 2]])
    torch.testing.assert_close(after[head("sentiment")][1], learned[2])
    assert finetune("sentiment", train, base, tmp_path / "single", max_steps=1).steps == 1
    export_model(base, tmp_path / "export")
    assert "only pretrained" in (tmp_path / "export" / "README.md").read_text()


def test_anchored_it_learns_too_but_stays_nearer_its_base(starred, tiny_bert, tmp_path):
    ids = transformers.AutoTokenizer.from_pretrained(tiny_bert)(
        ["The soup was great, but the staff was awful."], return_tensors="pt"
    )

    def states(folder):
        return transformers.AutoModel.from_pretrained(folder)(**ids).last_hidden_state.detach()

    settings, drift = {"max_steps": 150, "batch_size": 16, "held_out": 60}, {}
    for variant in ("spliced", "spliced-anchored"):
        out = tmp_path / variant
        result = pretrain(starred, tiny_bert, out, variant=variant, learning_rate=3e-3, **settings)
        assert result.held_out["token_accuracy"] > 0.8
        drift[variant] = 1 - torch.cosine_similarity(states(out), states(tiny_bert), -1).mean()
    assert drift["spliced-anchored"] < drift["spliced"] / 2
    assert weights_of(out).keys() == weights_of(tmp_path / "spliced").keys()


@pytest.mark.parametrize(
    ("family", "ds_config"),
    [
        *((family, "cpu") for family in FAMILIES),
        ("bert", "cpu-bf16"),
        pytest.param("bert", "zero2-fp16", marks=pytest.mark.gpu),
    ],
)
def test_the_anchor_is_the_base_and_does_not_move(family, ds_config, starred, tiny, tmp_path):
    settings = {"max_steps": 12, "log_every": 1, "learning_rate": 1e-2, "ds_config": ds_config}
    pretrain(starred, tiny(family), tmp_path, variant="spliced-anchored", **settings)
    lines = read_lines(tmp_path / "logs/metrics.jsonl")
    drift = [line["train/drift"] for line in lines if "train/drift" in line]
    assert drift[0] < 1e-3 < drift[-1]


def test_what_it_cannot_use_is_refused(starred, tiny_bert, tmp_path):
    with pytest.raises(SentilareError, match="--mask-polar is for the masked LM"):
        pretrain(starred, tiny_bert, tmp_path / "m", variant="spliced", mask_polar=0.1)
    prep(write_lines(tmp_path / "a.jsonl", [{"text": "The soup was fine."}]), tmp_path / "corpus")
    with pytest.raises(SentilareError, match="ratings that differ"):
        pretrain(tmp_path / "corpus", tiny_bert, tmp_path / "m", variant="spliced")
