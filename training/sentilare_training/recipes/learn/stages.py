"""Runs the stages of `learn` in its work folder, each under a name that stands for its inputs.

So a finished stage is skipped, an interrupted one resumes, and one with new inputs starts afresh.
"""

import json
import logging
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sentilare.errors import SentilareError
from sentilare.files import json_digest, staged
from sentilare.flags import flag_words
from sentilare.inference.spec import CHECKPOINTS, HEADER, WORK
from sentilare.storage import MANIFEST
from sentilare.stored.header import read_header
from sentilare_training.recipes.steps import announce
from sentilare_training.reproduce.bases import Resource

logger = logging.getLogger(__name__)

_MARK = "learn"
_OUR_NAME = re.compile(r"[a-z-]+-[0-9a-f]{8}(\.jsonl)?")


@contextmanager
def open_stages(out: Path, bases: Iterable[str]) -> Iterator["Stages"]:
    stages, work = Stages(out, bases), out / WORK
    try:
        work.mkdir(parents=True, exist_ok=True)
        lock = FileLock(work / ".lock").acquire(blocking=False)
    except Timeout:
        raise SentilareError(f"Another run is learning in {out}.") from None
    with lock:
        (work / _MARK).touch()
        yield stages


class Stages:
    """The stages of one run, and the files that they read."""

    def __init__(self, out: Path, bases: Iterable[str]) -> None:
        """`bases` are the models that a stage may start from, beside those of other stages."""
        self._out, self._work = out, out / WORK
        self._used: set[Path] = set()
        # A digest has these in place of paths, so that moving a folder repeats no stage.
        self._identities = {base: Resource.of(base).identity for base in bases}
        self.outcomes: dict[str, str] = {}

    def write(self, name: str, rows: Iterable[Mapping[str, Any]]) -> Path:
        lines = [json.dumps(row) + "\n" for row in rows]
        path = self._place(name, lines, ".jsonl")
        with staged(path) as temporary, temporary.open("w") as file:
            file.writelines(lines)
        return path

    def run(
        self,
        name: str,
        title: str,
        function: Callable[..., object],
        /,
        *inputs: Path,
        **keywords: object,
    ) -> Path:
        """Call a public function unless its result is there already, and return its `out`.

        The folder is named after a digest of the command line, in the order of the keywords.
        """
        words = [*map(str, inputs), *flag_words(**keywords)]
        out = self._place(name, [self._identities.get(word, word) for word in words])
        announce(title, function, *inputs, **keywords, out=out)
        if (out / HEADER).exists() or (out / MANIFEST).exists():
            logger.info("Already done.")
            self.outcomes.setdefault(name, "reused")
        else:
            started = time.monotonic()
            function(*inputs, **keywords, out=out)
            logger.info("Done in %s.", timedelta(seconds=round(time.monotonic() - started)))
            self.outcomes[name] = "done"
        shutil.rmtree(out / CHECKPOINTS, ignore_errors=True)
        return out

    def skip(self, name: str, cause: str) -> None:
        logger.info("\n== Skipping %s: %s.", name, cause)
        self.outcomes[name] = f"skipped: {cause}"

    def was_taken(self, name: str) -> bool:
        return self.outcomes.get(name) in ("done", "reused")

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
        self._identities[str(path)] = path.name
        return path


def check_out(out: Path) -> None:
    holds_model = (out / HEADER).exists() or (out / "config.json").exists()
    if (out / CHECKPOINTS).exists() or (holds_model and not (out / WORK / _MARK).exists()):
        raise SentilareError(f"{out} holds a model that is not from `learn`. Choose another --out.")
