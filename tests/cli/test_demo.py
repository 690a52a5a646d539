import os

import pytest

import sentilare
from sentilare.stored.corpus import Corpus
from sentilare_training.recipes import demo
from support import environment


def test_the_demo_goes_from_reviews_to_a_report(cli, tiny_bert, tmp_path, monkeypatch):
    quicker = {sentilare.prepare: {"attention": "prior"}, sentilare.learn: {"effort": 0.02}}
    run_step = demo.run_step

    def quick_step(title, function, /, *inputs, **keywords):
        return run_step(title, function, *inputs, **keywords, **quicker.get(function, {}))

    monkeypatch.setattr(demo, "DEFAULT_ENCODER", str(tiny_bert))
    monkeypatch.setattr(demo, "run_step", quick_step)
    for name in set(os.environ) - set(environment()):
        monkeypatch.delenv(name)

    out, err, status = cli("demo", "--out", tmp_path)
    assert status == 0, err
    assert Corpus(str(tmp_path / "corpus")).rows == 360
    assert set(sentilare.load(tmp_path / "models" / "sentiment").labels) == {
        *("negative", "mixed", "positive")
    }
    assert all(sentence in out for sentence in demo.NEW_SENTENCES) and "held_out_stars" in out
    assert "Six invented venues" in (tmp_path / "analysis" / "report.html").read_text()


@pytest.mark.parametrize("name", ["labelled.jsonl", "model/config.json", "analysis/report.html"])
def test_a_users_file_in_the_way_is_refused_before_the_first_step(cli, tmp_path, name):
    (mine := tmp_path / name).parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    _, err, status = cli("demo", "--out", tmp_path)
    assert status == 1 and "is in the way" in err and "1/5" not in err
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [mine]
    assert mine.read_text() == "mine"
