"""The flags of `suggest`, and its course from reviews to a file."""

import logging
from dataclasses import dataclass
from pathlib import Path

from sentilare.errors import SentilareError
from sentilare.readers.options import LabelOptions
from sentilare.records import POLARITY_NAMES
from sentilare.tasks import JOINT, SENTIMENT, TERM_POLARITY, TERMS
from sentilare_cli.corpus_commands import Inputs
from sentilare_cli.results import Reporting

logger = logging.getLogger(__name__)

_FEWEST_CANDIDATES, _CANDIDATES_A_PICK = 4000, 10


@dataclass(frozen=True, kw_only=True)
class Suggest(Reporting, LabelOptions):
    """Pick the sentences that are most worth labelling, and write them pre-labelled."""

    inputs: Inputs
    """Reviews, in any form that prep reads."""
    model: Path
    """A joint model, such as one from `learn`."""
    out: Path
    """A new file: .csv or .xlsx for a spreadsheet, .marked for a text editor, .json for Label
    Studio, or .jsonl for doccano."""
    count: int = 200
    """How many sentences to pick."""
    labels: tuple[str, ...] = ()
    """Labelled files whose sentences are not to be picked. `learn`'s own are known already."""

    def run(self) -> None:
        from sentilare.files import staged
        from sentilare.readers.reviews import ReviewStream
        from sentilare_training.recipes.learn.labels import labelled_keys
        from sentilare_training.recipes.sampling import sample_reviews
        from sentilare_training.recipes.suggest.writers import WRITERS, Suggestion

        if not (write := WRITERS.get(self.out.suffix.lower())):
            raise SentilareError(f"--out {self.out} must end in one of: {', '.join(WRITERS)}.")
        self._check()
        labelled = labelled_keys(self.model, self.labels, self)
        most = max(_FEWEST_CANDIDATES, _CANDIDATES_A_PICK * self.count)
        sample = sample_reviews(ReviewStream(self.inputs, self, keep_empty=True), 2 * most)

        from sentilare.inference.predictor import Predictor
        from sentilare_training.recipes.suggest.picking import candidates, pick

        if not (sentences := candidates((one.text for one in sample.reviews), labelled, most)):
            raise SentilareError("The reviews have no sentence of 3 to 60 words left to label.")
        if len(sentences) < self.count:
            logger.warning("Only %d sentences are left to label.", len(sentences))
        model = Predictor(self.model)
        has_polarities = SENTIMENT in model.heads and set(model.labels) <= set(POLARITY_NAMES)
        suggestions = [
            Suggestion(text, str(answer.label) if has_polarities else None, answer.aspects)
            for text, answer in pick(model, sentences, self.count).items()
        ]
        with staged(self.out) as temporary:
            write(suggestions, temporary)
        logger.info("Correct %s, and then give it to `sentilare learn --labels`.", self.out)
        terms = sum(len(one.aspects) for one in suggestions)
        self.report({"sentences": len(suggestions), "terms": terms, "candidates": len(sentences)})

    def _check(self) -> None:
        from sentilare.stored.header import read_header

        if not self.inputs:
            raise SentilareError("Name the reviews first: sentilare suggest INPUT... --model DIR")
        if self.count < 1:
            raise SentilareError(f"--count must be at least 1, not {self.count}.")
        if self.out.exists():
            raise SentilareError(f"{self.out} exists, and may hold corrections. Name a new file.")
        spec = read_header(self.model)[0]
        if spec.task != JOINT or TERMS not in spec.heads:
            raise SentilareError(
                f"{self.model} is not a joint model that finds terms. `sentilare learn` makes one."
            )
        names = spec.heads[TERM_POLARITY].labels if TERM_POLARITY in spec.heads else ()
        if self.out.suffix.lower() == ".marked" and not set(names) <= set(POLARITY_NAMES):
            raise SentilareError(
                f"The markup has no signs for this model's polarities: {', '.join(names)}. "
                "Write a .csv file."
            )
