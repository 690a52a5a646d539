import random

import numpy as np
import pytest
import torch
import transformers

import toy_tasks
from sentilare import SentilareError
from sentilare.models import codes
from sentilare.stored.export import export_model
from sentilare_training.config import PretrainConfig
from sentilare_training.data.sentences import rating_polarity
from sentilare_training.engine.ranks import join_ranks
from sentilare_training.objectives.spliced import SplicedPretraining
from support import finetune, prep, pretrain, weights_of, write_lines

STARS = {"awful": 1, "bad": 2, "fine": 3, "good": 4, "great": 5}


@pytest.fixture(scope="module")
def starred(tmp_path_factory):
    folder, draw = tmp_path_factory.mktemp("starred"), random.Random(0)
    rows = [
        {
            "text": f"The {draw.choice([*toy_tasks.THINGS])} was {word}! Ok. Visit {n}",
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
        ([1, 2, 3, 4, 5], "--= +"),
        ([0, 1], "-+"),
        ([-1, 0, 1], "-=+"),
        (list(range(1, 11)), "--- ==  ++"),
    ],
)
def test_any_rating_scale_has_polarities(scale, expected):
    found = rating_polarity(np.array([*scale, np.nan]), tuple(scale))
    assert "".join("-=+ "[polarity] for polarity in found) == expected + " "


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_each_token_has_its_own_reviews_polarity_and_the_joint_has_none(
    family, starred, tiny, tmp_path
):
    config = PretrainConfig(data=starred, base=str(tiny(family)), out=tmp_path, variant="spliced")
    job = SplicedPretraining(config, join_ranks())
    decode, joints = job.data.tokenizer.decode, set()
    for (lesson,) in job.splicer.draw(job.sentences.train, 200, np.random.default_rng(0)):
        reads, target = lesson.supervision["aspect-polarity"]
        ids, taught = codes.ids(lesson.input.codes), reads[:, 0]
        seam = np.flatnonzero(np.diff(taught) > 1)[0] + 1
        for part in (slice(seam), slice(seam, None)):
            word = decode(ids[taught[part]].tolist()).strip("! ").split()[-1]
            assert set(target[part].argmax(1)) == {{1: 0, 2: 0, 3: 1, 5: 2}[STARS[word]]}
        joints.add(joint := decode(ids[taught[seam - 1] + 1 : taught[seam]].tolist()).strip())
        assert "!" not in decode(ids[taught[:seam]].tolist())
        assert joint == "." or decode(ids[taught[seam:]].tolist()).strip().startswith("the")
    assert joints == {",", ".", "and", "but", ", though"}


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


def test_what_it_cannot_use_is_refused(starred, tiny_bert, tmp_path):
    with pytest.raises(SentilareError, match="--mask-polar is for the masked LM"):
        pretrain(starred, tiny_bert, tmp_path / "m", variant="spliced", mask_polar=0.1)
    prep(write_lines(tmp_path / "a.jsonl", [{"text": "The soup was fine."}]), tmp_path / "corpus")
    with pytest.raises(SentilareError, match="ratings that differ"):
        pretrain(tmp_path / "corpus", tiny_bert, tmp_path / "m", variant="spliced")
