"""Prints annotated words, with signs beside the colours for pipes and colour-blind readers."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sentilare.knowledge.explain import Explanation
from sentilare.readers.messages import printable
from sentilare.records import POLARITY_NAMES, Polarity, Word

_STYLES: dict[int, str] = dict(zip(Polarity, ("bold red", "", "bold green"), strict=True))
_SIGNS: dict[int, str] = dict(zip(Polarity, ("-", "", "+"), strict=True))


def show_words(words: Sequence[Word]) -> None:
    line = Text()
    for word in words:
        line.append(printable(word.text), _STYLES[word.polarity])
        line.append(f"/{word.pos}", "dim")
        line.append(_SIGNS[word.polarity], _STYLES[word.polarity])
        line.append(" ")
    Console().print(line)


def show_senses(explained: Sequence[Explanation]) -> None:
    console = Console()
    for explanation in filter(lambda explanation: explanation.senses, explained):
        word = explanation.word
        reason = "its sign is fixed" if explanation.fixed else "decided by this sentence"
        verdict = f"{POLARITY_NAMES[Polarity(word.polarity).row]}, {reason}"
        heading = Text(f"\n{printable(word.text)}", _STYLES[word.polarity] or "bold")
        console.print(
            heading + Text(f" ({word.pos} {explanation.lemma}): {verdict}", "not bold default")
        )
        table = Table("rank", "positive", "negative", box=None, header_style="dim")
        for sense in explanation.senses:
            cells = [str(sense.rank), f"{sense.positive:.3f}", f"{sense.negative:.3f}"]
            cells += [] if sense.weight is None else [f"{sense.weight:.3f}"]
            table.add_row(*map(Text, cells + ([sense.gloss] if sense.gloss else [])))
        if not explanation.fixed:
            table.columns[3].header = "attention"
        console.print(table)
