"""`sentilare distill`: a teacher labels reviews on prep's machinery, and a student learns them."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path

from sentilare.errors import SentilareError
from sentilare.flags import flag
from sentilare.inference.spec import WORK
from sentilare.knowledge.identity import DEFAULT_ENCODER
from sentilare.readers.options import LabelOptions, ReadOptions
from sentilare.tasks import JOINT, TERMS
from sentilare_cli.corpus_commands import Inputs
from sentilare_training.engine.launcher import refuse_ranks, run_here, under_launcher
from sentilare_cli.results import Reporting, Switch
from sentilare_cli.training_commands import Finetune
from sentilare_prep.config import PoolOptions
from sentilare_training.config import TrainingConfig


@dataclass(frozen=True, kw_only=True)
class Distill(Reporting, TrainingConfig, PoolOptions, ReadOptions):
    """Teach a small joint model what a large one says of your reviews."""

    inputs: Inputs
    """Reviews, in any form that prep reads. They need no ratings."""
    teacher: Path
    """A joint model."""
    base: str = DEFAULT_ENCODER
    """The model that the student starts from: a name on the model hub, or a folder."""
    labels: tuple[str, ...] = ()
    """Labelled files for the student to learn from too, with the usual names for their fields."""
    dev: str | None = None
    """The best epoch is chosen on it. By default it is split off the teacher's labels and yours."""
    test: str | None = None
    """Scored once, by the chosen student."""
    shard_rows: int = 128
    """The mean number of reviews in a shard of labels."""
    int8: Switch = False
    """Run the teacher in 8 bits on the CPU, which is faster and nearly as accurate."""
    revise: Switch = False
    """Correct the teacher's terms by how all the reviews use each noun, and leave out labels that
    are doubtful or that the stars contradict. With the teacher as --base, this is self-training."""
    ranks: int | None = None
    """Train under the DeepSpeed launcher, with this many ranks on this machine."""

    def __post_init__(self) -> None:
        TrainingConfig.__post_init__(self)
        PoolOptions.__post_init__(self)
        refuse_ranks("distill starts its own ranks. Run it alone, with --ranks N.")

    def run(self) -> None:
        from sentilare.readers.reviews import ReviewStream

        self._check_before_labelling()
        reviews = ReviewStream(self.inputs, self, keep_empty=True, exclude=str(self.out)).checked()

        from sentilare.models.backbone import load_config
        from sentilare_prep.jobs.labelling import label_into
        from sentilare_training.recipes.revision import revise

        load_config(self.base)
        soft = self.out / WORK / "labels"
        run = label_into(soft, reviews, self.teacher, self, int8=self.int8)
        if self.revise:
            soft = revise(soft, soft.with_name("revised.jsonl"))
        arguments = ("--task", "joint", "--train", soft, *self.labels, *self._flags(), "--json")
        shards = {"shards_built": run.built, "shards_reused": run.reused}
        self.report(
            {"reviews": sum(s.rows for s in run.shards), **shards, **self._train(arguments)}
        )

    def _check_before_labelling(self) -> None:
        from sentilare.readers.joint import read_labelled
        from sentilare.stored.header import read_header

        spec = read_header(self.teacher)[0]
        if spec.task != JOINT:
            raise SentilareError(f"{self.teacher} is not a model from `finetune --task joint`.")
        if self.revise and TERMS not in spec.heads:
            raise SentilareError(f"--revise corrects terms, and {self.teacher} finds none.")
        if self.out.resolve() == self.teacher.resolve():
            raise SentilareError("--out would overwrite --teacher. Choose another folder.")
        for path in filter(None, (*self.labels, self.dev, self.test)):
            for _ in read_labelled(path, LabelOptions(), quiet=True):
                pass

    def _flags(self) -> Iterator[object]:
        for name in (*(field.name for field in fields(TrainingConfig)), "dev", "test"):
            if (value := getattr(self, name)) is True:
                yield flag(name)
            elif value is not None and value is not False:
                yield from (flag(name), value)

    def _train(self, arguments: tuple[object, ...]) -> dict[str, object]:
        if not self.ranks:
            printed = run_here(Finetune, *arguments)
        else:
            line = under_launcher(Finetune, *arguments, ranks=self.ranks)
            done = subprocess.run(line, stdout=subprocess.PIPE, text=True, check=False)
            if done.returncode:
                raise SentilareError("Training the student failed, for the reason above.")
            printed = done.stdout
        # The launcher writes its own log to stdout too.
        return dict(json.loads(next(one for one in printed.splitlines() if one.startswith("{"))))
