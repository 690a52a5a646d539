import sys
from inspect import signature
from pkgutil import resolve_name

import pytest

import sentilare
from sentilare_cli.main import COMMANDS
from support import SAMPLE, run


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_every_command_has_help(cli, command):
    out, _, status = cli(*command.split(), "--help")
    assert status == 0 and "usage: sentilare" in out


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_every_command_names_a_function_of_its_config(command):
    (config, *_) = signature(resolve_name(command.function)).parameters.values()
    assert config.annotation is command.config


def test_a_closed_log_does_not_end_a_command(cli, tmp_path, monkeypatch):
    def closed(*arguments, **keywords):
        raise BrokenPipeError

    monkeypatch.setattr("tqdm.tqdm.write", closed)
    (tmp_path / "unrated.csv").write_text("text,grade\nFine.,A\n")
    flags = ("--out", tmp_path / "corpus", "--attention", "prior")
    assert cli("prep", tmp_path / "unrated.csv", *flags)[2] == 0


def test_help_imports_nothing_heavy():
    script = "import sys, sentilare_cli.main; print(*sys.modules)"
    imported = set(run(sys.executable, "-c", script).stdout.split())
    assert not imported & {"torch", "ray", "deepspeed", "transformers", "pyarrow", "numpy"}


def test_annotate_shows_tags_signs_and_reasons(cli, lines):
    out, _, _ = cli("annotate", "The [bold]soup[/] was awful.\x1b", "--explain")
    assert "awful" in out and "[/" in out and "\x1b" not in out and "its sign is fixed" in out
    assert "awful/adjective-" in cli("annotate", "The soup was awful.")[0]
    (result,) = lines("annotate", "The soup was awful.", "--json")
    assert result["words"][3] == {
        "text": "awful",
        "start": 13,
        "end": 18,
        "pos": "adjective",
        "polarity": -1,
    }


def test_prep_and_inspect_print_one_json_object(lines, cli, tmp_path):
    (result,) = lines(
        "prep", SAMPLE / "reviews.jsonl", "--out", tmp_path, "--attention", "prior", "--json"
    )
    assert (result["rows"], result["rejected"], result["shards_reused"]) == (360, 0, 0)
    assert lines("inspect", tmp_path, "--json")[0]["ratings"]["5"] == 85
    assert "adjective" in cli("inspect", tmp_path)[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("frobnicate", "no command 'frobnicate'"),
        ("prep missing.json --out corpus", "missing.json"),
        ("prep --out corpus", "Name the reviews"),
        ("prep latin.csv --out corpus --attention prior", "--encoding"),
        ("prep latin.csv --out latin.csv", "Cannot write latin.csv"),
        ("prep latin.csv --out corpus --workers 0", "--workers must be at least 1"),
        ("prep latin.csv --out corpus --max-rejected lots", "--max-rejected takes"),
        ("annotate text --knowledge .", "not a knowledge pack"),
        ("knowledge build --out pack --sentiwordnet nothing.txt", "nothing.txt: No such file"),
        ("inspect .", "not a finished sentilare corpus"),
        ("pretrain --data . --out model", "not a finished sentilare corpus"),
        ("pretrain --data CORPUS --out model --base .", "Cannot load the model ."),
        ("pretrain --data CORPUS --out model --base BERT --max-length 999", "from 8 to 130"),
        ("finetune --task sentiment --train latin.csv --out model", "--encoding"),
        ("predict . latin.csv", "not a model folder"),
        ("predict PRETRAINED latin.csv", "has no task yet"),
        ("analyze CORPUS --model PRETRAINED", "not fine-tuned"),
        ("analyze latin.csv --model . --workers 2", "need --out"),
        ("import-original .", "lacks pytorch_model.bin"),
        ("export PRETRAINED --out .", "not an empty folder"),
    ],
)
def test_a_mistake_gets_a_line_or_two(
    cli, arguments, message, tmp_path, monkeypatch, corpus, tiny_bert, pretrained
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "latin.csv").write_bytes("text,label\ncafé,1\n".encode("cp1252"))
    known = {"CORPUS": corpus, "BERT": tiny_bert, "PRETRAINED": pretrained}
    out, err, status = cli(*(known.get(word, word) for word in arguments.split()))
    error = err[err.index("error: ") :]
    assert (out, status) == ("", 1)
    assert message in error and len(error.splitlines()) <= 2


def test_the_public_names_all_exist():
    assert all(hasattr(sentilare, name) for name in sentilare.__all__)
