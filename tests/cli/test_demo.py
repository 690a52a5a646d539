import os

from sentilare_cli.corpus_commands import Prep

import sentilare
from sentilare.stored.corpus import Corpus
from sentilare_training.recipes import demo
from sentilare_training.recipes.learn.command import Learn
from support import environment


def test_the_demo_goes_from_reviews_to_a_report(cli, tiny_bert, tmp_path, monkeypatch):
    quicker, run = {Prep: ("--attention", "prior"), Learn: ("--effort", 0.02)}, demo._run
    monkeypatch.setattr(demo, "DEFAULT_ENCODER", str(tiny_bert))
    monkeypatch.setattr(
        demo, "_run", lambda one, *flags, **how: run(one, *flags, *quicker.get(one, ()), **how)
    )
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
