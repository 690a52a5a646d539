import json

import pytest

from sentilare.errors import SentilareError
from sentilare.knowledge.annotator import Annotator
from sentilare.knowledge.pack import Pack
from sentilare_cli.main import parse
from sentilare_prep.packs import tagger_training
from sentilare_prep.packs.build import build_pack
from sentilare_prep.packs.tagger_training import coarse_accuracy, read_treebank, with_text
from support import write_lexicon


def conllu(name, text, *tokens):
    rows = [
        f"{number}\t{form}\t_\t_\t{tag}\t_\t{head}\t{relation}\t_\t_\n"
        for number, (form, tag, head, relation) in enumerate(map(str.split, tokens), 1)
    ]
    return f"# sent_id = {name}\n# text = {text}\n{''.join(rows)}\n"


# "zorp" is an adverb in no English but this.
PLAIN = conllu("a-1", "Tea cools zorp", "Tea NN 2 nsubj", "cools VBZ 0 root", "zorp RB 2 advmod")
HYPHEN = conllu(
    "b-1", "well-made tea", "well RB 3 advmod", "- HYPH 3 punct", "made VBN 4 amod", "tea NN 0 root"
)


def test_a_trained_tagger_goes_into_a_pack(tmp_path, tiny_pack, capsys):
    treebank, out = tmp_path / "train.conllu", tmp_path / "tagger"
    treebank.write_text((PLAIN + HYPHEN) * 10)
    flags = ["--out", out, "--dev", treebank, "--dev-prefix", "a", "--json"]
    parse(["knowledge", "train-tagger", *map(str, [treebank, *flags])]).run()
    scores = json.loads(capsys.readouterr().out)
    assert scores["dev_sentences"] == 10
    assert scores["accuracy"] == scores["accuracy_in_capitals"] == 1

    sources = {"encoder": tiny_pack.encoder_source, "sentiwordnet": write_lexicon(tmp_path / "swn")}
    pack = build_pack(tmp_path / "pack", tagger=out, **sources)
    annotator = Annotator(pack, "prior", version=2)
    words = next(annotator.annotate(["well-made TEA COOLS ZORP"]).annotations()).words
    assert [word.pos for word in words] == ["adjective", "noun", "verb", "adverb"]
    assert annotator.identity.tagger != tiny_pack.identity("prior", version=2).tagger
    with pytest.raises(SentilareError, match="not from `sentilare knowledge train-tagger`"):
        build_pack(tmp_path / "other", tagger=treebank, **sources)


@pytest.mark.parametrize("appears", ["before", "as a broken link", "meanwhile"])
def test_a_tagger_never_replaces_a_users_file(tmp_path, monkeypatch, appears):
    (tmp_path / "train").write_text((PLAIN + HYPHEN) * 5)
    out, train = tmp_path / "out", tagger_training.train_tagger

    def train_while_the_user_saves(*arguments):
        assert appears == "meanwhile"
        out.write_text("my own")
        return train(*arguments)

    monkeypatch.setattr(tagger_training, "train_tagger", train_while_the_user_saves)
    if appears == "before":
        out.write_text("my own")
    elif appears == "as a broken link":
        out.symlink_to("unmounted")
    with pytest.raises(SentilareError, match="exists"):
        tagger_training.train_into(out, tmp_path / "train", None, "")
    assert out.is_symlink() or out.read_text() == "my own"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "train"]


def test_training_is_repeatable(tmp_path):
    (tmp_path / "train").write_text((PLAIN + HYPHEN) * 5)
    for name in "ab":
        tagger_training.train_into(tmp_path / name, tmp_path / "train", None, "")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    ("content", "message"),
    [(PLAIN.replace("cools\t", "warms\t"), "line 4"), ("Tea cools\n", "line 1"), ("", "no Penn")],
)
def test_a_bad_treebank_is_refused(tmp_path, content, message):
    (tmp_path / "bad").write_text(content)
    with pytest.raises(SentilareError, match=message):
        read_treebank(tmp_path / "bad")


@pytest.mark.real_data
def test_the_built_in_tagger_on_the_dev_sets_reviews(real_data):
    dev = read_treebank(real_data / "ud_ewt" / "en_ewt-ud-dev.conllu")
    reviews = [sentence for sentence in dev if sentence.id.startswith("reviews")]
    upper = [with_text(sentence, sentence.text.upper()) for sentence in reviews]
    assert coarse_accuracy(Pack().tagger(2), reviews) >= 0.95
    assert coarse_accuracy(Pack().tagger(2), upper) >= 0.92
