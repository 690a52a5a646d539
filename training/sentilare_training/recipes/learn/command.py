"""The flags of `learn`, and the checks that come before any long work."""

from dataclasses import dataclass
from math import inf
from pathlib import Path

from sentilare.errors import SentilareError
from sentilare.knowledge.identity import DEFAULT_ENCODER
from sentilare.readers.options import LabelOptions
from sentilare_cli.corpus_commands import Inputs
from sentilare_training.engine.launcher import refuse_ranks
from sentilare_cli.results import Reporting


@dataclass(frozen=True, kw_only=True)
class Learn(Reporting, LabelOptions):
    """Make a model of what your reviews praise and criticise. It needs no labels."""

    inputs: Inputs
    """Reviews, in any form that prep reads. Their ratings help, if they have any."""
    out: Path
    """The model folder. Running it again redoes only the stages whose inputs have changed."""
    labels: tuple[str, ...] = ()
    """Files of labelled sentences, such as corrected ones from `sentilare suggest`."""
    base: str = DEFAULT_ENCODER
    """The model to start from: a name on the model hub, or a folder."""
    teacher_base: str | None = None
    """A larger backbone, such as FacebookAI/roberta-base, to train too and to distil from. This
    takes hours on a CPU."""
    effort: float = 1
    """How much of a large file to use, and how long to train. 1 takes under 20 minutes on two
    cores, and 3 about three times that."""
    ds_config: str | None = None
    """A DeepSpeed config's name or file, as for `sentilare finetune`."""

    def run(self) -> None:
        from sentilare.readers.reviews import ReviewStream
        from sentilare_training.recipes.learn.labels import for_labels, read_files
        from sentilare_training.recipes.learn.stages import check_out

        self._check()
        check_out(self.out)
        labels = read_files(self.labels, for_labels(self))
        stream = ReviewStream(self.inputs, self, keep_empty=True, exclude=str(self.out))

        from sentilare_training.recipes.learn.recipe import Course

        self.report(Course(self, stream, labels).take())

    def _check(self) -> None:
        refuse_ranks("learn is one process. Run it without the DeepSpeed launcher.")
        if not self.inputs:
            raise SentilareError("Name the reviews first: sentilare learn INPUT... --out DIR")
        if not 0 < self.effort < inf:
            raise SentilareError(f"--effort must be a number above 0, not {self.effort:g}.")
        for name, base in (("--base", self.base), ("--teacher-base", self.teacher_base)):
            if base and Path(base).resolve().is_relative_to(self.out.resolve()):
                raise SentilareError(f"--out would overwrite {name}. Choose another folder.")
