"""Pretraining gives ratings the meaning that the report gives them."""

import json

import numpy as np
import pytest

import sentilare
from sentilare.errors import SentilareError
from sentilare.flags import configure
from sentilare_training.config import PretrainConfig
from sentilare_training.data.clause_pools import rating_polarity
from sentilare_training.data.pretraining_data import PretrainingData
from support import corpus_rows, write_lines


@pytest.fixture
def seen(tmp_path, tiny_bert):
    """Gives the ratings that pretraining sees in some files, and their scale."""

    def seen(*files, begun=None, text=lambda rating: "A kettle.", **prep):
        paths = [
            write_lines(tmp_path / f"{n}.jsonl", [{"text": text(r), "rating": r} for r in ratings])
            for n, ratings in enumerate(files)
        ]
        sentilare.prepare(*paths, out=tmp_path / "corpus", attention="prior", shard_rows=3, **prep)
        places = {"data": str(tmp_path / "corpus"), "base": str(tiny_bert), "out": tmp_path / "out"}
        store = PretrainingData(configure(PretrainConfig, **places), begun).store
        return np.concatenate([rows["rating"] for rows in store.rows()]), store.scale

    return seen


def test_each_file_has_its_scale_and_the_corpus_keeps_what_was_written(seen, tmp_path):
    ratings, scale = seen([1, 2, 3, 4, 5, 55], [2, 4, 10, 8, 6], ["4/5", "4/10", None])
    np.testing.assert_equal(ratings, [1, 2, 3, 4, 5, np.nan, 1, 2, 5, 4, 3, 4, 2, np.nan])
    assert str(scale) == "1-5"
    stored = [row["rating"] for row in corpus_rows(tmp_path / "corpus")]
    assert json.dumps(stored[4:8]) == "[5.0, 55.0, 2.0, 4.0]"


def test_two_stars_are_no_praise_in_a_file_of_complaints(seen):
    assert set(rating_polarity(*seen([1, 2] * 5))) == {-1}


def test_a_reversed_scale_stops_the_run_until_it_is_declared(seen):
    def text(rating):
        return "Great kettle." if rating == 1 else "Awful kettle."

    with pytest.raises(SentilareError, match="--rating-scale 5-1"):
        seen([1, 5] * 8, text=text)
    assert list(seen([1, 5] * 8, text=text, rating_scale="5-1")[0][:2]) == [5, 1]


def test_a_run_that_release_2_began_goes_on_with_its_ratings(seen):
    ratings, scale = seen([1, 2, 3, 4, 5, 55], begun={"variant": "full"})
    assert (ratings[-1], str(scale)) == (55, "1-55")
