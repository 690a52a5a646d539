"""Every command names a mistake in a file before it imports torch, which takes seconds."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import environment

MODEL = Path(__file__).parents[1] / "stored" / "version-1" / "finetuned"
SCRIPT = """
import sys
from sentilare_cli.main import main
try:
    main()
finally:
    print(*{"torch", "ray", "transformers"} & set(sys.modules), end="")
"""
FILES = {
    "good.csv": "text,label\nA,good\nB,bad\nC,good\n",
    "blurb.csv": "blurb,label\nA,good\n",
    "odd\x1b[2J.csv": "text,label\nA,odd\n",
    "spans.csv": "text,term,category,label\nA bun,bun,food,good\nA pie,pie,food,bad\nA,cup,,bad\n",
    "late.csv": "text\n" + "A fine stay\n" * 500 + "Caf\xe9 too\n",
}


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("prep good.csv blurb.csv --out out --workers 1", "blurb.csv: has no text column"),
        ("analyze late.csv --model model", "line 502: not valid utf-8"),
        ("analyze - --model model --out out", "<stdin>: has no text column"),
        ("predict model - --format csv --text-field blurb --text-field x", "no column 'x'"),
        ("evaluate model good.csv --label-field mood", "no 'mood' among"),
        ("evaluate model odd\x1b[2J.csv", r"odd\x1b[2J.csv has labels that training never saw"),
        ("finetune --task sentiment --train good.csv --ignore-label bad", "has only the label"),
        ("finetune --task sentiment --train good.csv --test blurb.csv", "has no text column"),
        ("finetune --task aspects --train spans.csv", "line 4: the term is not in the text"),
        ("finetune --task joint --train good.csv spans.csv", "line 4: the term is not in the text"),
    ],
)
def test_a_mistake_shows_before_torch_is_imported(write, tmp_path, command, words):
    for name, content in FILES.items():
        write(name, content.encode("latin-1"))
    shutil.copytree(MODEL, tmp_path / "model")
    out = ["--out", "out"] if command.startswith("finetune") else []
    ended = subprocess.run(
        [sys.executable, "-c", SCRIPT, *command.split(), *out],
        input=FILES["blurb.csv"],
        cwd=tmp_path,
        env=environment(),
        capture_output=True,
        text=True,
    )
    assert (ended.returncode, ended.stdout) == (1, "")
    assert words in ended.stderr
