"""Annotated words in a terminal. Signs stand beside the colours, for pipes and for all eyes."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sentilare.knowledge.explain import Explanation
from sentilare.records import POLARITY_NAMES, Word

_STYLES = {-1: "bold red", 0: "", 1: "bold green"}
_SIGNS = {-1: "-", 0: "", 1: "+"}


def show_words(words: Sequence[Word]) -> None:
    line = Text()
    for word in words:
        line.append(_printable(word.text), _STYLES[word.polarity])
        line.append(f"/{word.pos}", "dim")
        line.append(_SIGNS[word.polarity], _STYLES[word.polarity])
        line.append(" ")
    Console().print(line)


def show_senses(explained: Sequence[Explanation]) -> None:
    console = Console()
    for one in (one for one in explained if one.senses):
        word = one.word
        reason = "its sign is fixed" if one.fixed else "decided by this sentence"
        verdict = f"{POLARITY_NAMES[word.polarity + 1]}, {reason}"
        heading = Text(f"\n{_printable(word.text)}", _STYLES[word.polarity] or "bold")
        console.print(heading + Text(f" ({word.pos} {one.lemma}): {verdict}", "not bold default"))
        table = Table("rank", "positive", "negative", box=None, header_style="dim")
        for sense in one.senses:
            cells = [str(sense.rank), f"{sense.positive:.3f}", f"{sense.negative:.3f}"]
            cells += [] if sense.weight is None else [f"{sense.weight:.3f}"]
            table.add_row(*map(Text, cells + ([sense.gloss] if sense.gloss else [])))
        if not one.fixed:
            table.columns[3].header = "attention"
        console.print(table)


def _printable(text: str) -> str:
    """Control characters in a text must not reach the terminal as commands."""
    return "".join(c if c.isprintable() or c == "\u200d" else ascii(c)[1:-1] for c in text)
