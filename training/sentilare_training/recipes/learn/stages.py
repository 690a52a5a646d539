"""Runs the stages of `learn` in its work folder, each under a name that stands for its inputs.

So a finished stage is skipped, an interrupted one resumes, and one with new inputs starts afresh.
"""

import json
import re
import shlex
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sentilare.errors import SentilareError
from sentilare.files import json_digest, staged
from sentilare.inference.spec import CHECKPOINTS, HEADER, WORK
from sentilare.storage import MANIFEST
from sentilare.stored.header import read_header
from sentilare_training.engine.launcher import command_words, run_here
from sentilare_cli.parsing import Command

_MARK = "learn"
_OUR_NAME = re.compile(r"[a-z-]+-[0-9a-f]{8}(\.jsonl)?")


class Stages:
    def __init__(self, out: Path, bases: Mapping[str, str]) -> None:
        """`bases` has the fingerprint of each model that a stage may start from."""
        self._out, self._work, self._bases = out, out / WORK, bases
        self._used: set[Path] = set()
        self.ran: list[str] = []
        self.reused: list[str] = []
        self.skipped: dict[str, str] = {}

    @contextmanager
    def claimed(self) -> Iterator[None]:
        try:
            self._work.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self._work / ".lock").acquire(blocking=False)
        except Timeout:
            raise SentilareError(f"Another run is learning in {self._out}.") from None
        with lock:
            (self._work / _MARK).touch()
            yield

    def write(self, name: str, rows: Iterable[Mapping[str, Any]]) -> Path:
        lines = [json.dumps(row) + "\n" for row in rows]
        path = self._place(name, lines, ".jsonl")
        with staged(path) as temporary, temporary.open("w") as file:
            file.writelines(lines)
        return path

    def run(self, name: str, title: str, command: type[Command], *arguments: object) -> Path:
        """Returns the command's --out."""
        inputs = [
            one.name if one in self._used else self._bases.get(str(one), str(one))
            for one in arguments
        ]
        out = self._place(name, inputs)
        line = shlex.join(command_words(command, *arguments, "--out", out))
        _say(f"\n== {title}\n$ sentilare {line}")
        if (out / HEADER).exists() or (out / MANIFEST).exists():
            _say("Already done.")
            self.reused.append(name)
        else:
            started = time.monotonic()
            run_here(command, *arguments, "--out", out)
            _say(f"Done in {timedelta(seconds=round(time.monotonic() - started))}.")
            self.ran.append(name)
        shutil.rmtree(out / CHECKPOINTS, ignore_errors=True)
        return out

    def skip(self, name: str, cause: str) -> None:
        _say(f"\n== Skipping {name}: {cause}.")
        self.skipped[name] = cause

    def publish(self, model: Path) -> None:
        """Copy it to --out, with its header last, and drop the stages that led elsewhere."""
        (self._out / HEADER).unlink(missing_ok=True)
        for name in (*read_header(model)[1], HEADER):
            with staged(self._out / name) as temporary:
                shutil.copyfile(model / name, temporary)
        for old in set(self._work.iterdir()) - self._used:
            if _OUR_NAME.fullmatch(old.name):
                shutil.rmtree(old) if old.is_dir() else old.unlink()

    def _place(self, name: str, inputs: object, suffix: str = "") -> Path:
        self._used.add(path := self._work / f"{name}-{json_digest(inputs)[:8]}{suffix}")
        return path


def check_out(out: Path) -> None:
    holds_model = (out / HEADER).exists() or (out / "config.json").exists()
    if (out / CHECKPOINTS).exists() or (holds_model and not (out / WORK / _MARK).exists()):
        raise SentilareError(f"{out} holds a model that is not from `learn`. Choose another --out.")


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
