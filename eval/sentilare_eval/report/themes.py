"""Themes, and the file in which a user merges, renames and hides them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sentilare.errors import SentilareError
from sentilare.readers.messages import show, show_all
from sentilare.readers.values import mend
from sentilare.records import Polarity
from sentilare_eval.report.text import lemma, printable, spelling

_LISTS = ("terms", "complaints", "praise")
_KEYS = ("name", "hide", *_LISTS)
_HELP = (
    "Edit a copy and pass it as --themes. To rename, change a name. To merge, give themes the same "
    'name. To hide, set "hide" to true. To split, move terms to a theme of their own.'
)


@dataclass(kw_only=True)
class Theme:
    name: str
    hide: bool = False
    terms: list[str] = field(default_factory=list)
    complaints: list[str] = field(default_factory=list)
    """A complaint that names no term belongs here if it is like one of these sentences."""
    praise: list[str] = field(default_factory=list)

    def examples(self, side: int) -> list[str]:
        return self.complaints if side == Polarity.NEGATIVE else self.praise


def nothing_in_particular() -> Theme:
    """Verdicts on the whole. They would top every list, and tell nobody what to fix."""
    terms = (
        "product, item, thing, stuff, it, one, this, that, they, everything, anything, something, "
        "nothing, unit, device, purchase, buy, place, spot, experience, overall"
    )
    complaints = (
        "Terrible.|Awful.|Not good.|Bad product.|This product is junk.|Total garbage.|It sucks.|"
        "I hate it.|Very disappointed.|What a disappointment.|I am not happy with this purchase.|"
        "I was not impressed.|Don't buy this.|Would not buy again.|"
        "Do not waste your money.|Don't waste your time.|"
        "I would not recommend it.|Never again.|I won't be back.|We will not be returning.|"
        "I will never come here again.|Avoid this place.|Stay away.|Go somewhere else.|"
        "Worst experience ever.|Worst purchase I ever made.|One star.|I would give zero stars.|"
        "Nothing special.|Buyer beware.|Big mistake.|Ugh.|Too bad.|Very frustrating.|Nope.|"
        "You get what you pay for.|I should not have bought it.|I am not happy at all.|"
        "It is horrible.|I am very unhappy with it.|I should have bought a different one.|"
        "I returned it.|Sent it back.|I returned it after a week.|I am going to return it."
    )
    praise = (
        "Great!|Excellent.|Amazing!|Perfect.|Very good.|Great product.|I love it.|She loves it.|"
        "I am very happy with this purchase.|I was not disappointed.|Highly recommended.|"
        "I would recommend it to anyone.|I would buy it again.|I will definitely be back.|"
        "Can't wait to go back.|I love this place.|This place is great.|My favorite place.|"
        "Great experience.|Best purchase I ever made.|Five stars.|Thank you!|No complaints.|"
        "Give it a try.|You won't regret it.|So far so good.|Everything was great.|Wow.|"
        "Love it.|Very pleased.|A great buy.|It exceeded my expectations.|Hope this helps.|"
        "It is great.|It is awesome!|Great one.|My son loves it.|I have had no problems with it."
    )
    return Theme(
        name="nothing in particular",
        hide=True,
        terms=terms.split(", "),
        complaints=complaints.split("|"),
        praise=praise.split("|"),
    )


def term_key(term: str) -> str:
    return lemma(spelling(term))


def empty_terms(given: Sequence[Theme], subjects: Sequence[str]) -> frozenset[str]:
    """The lemmas that are set aside, unless the user shows them in a theme."""
    shown = {term_key(term) for theme in given if not theme.hide for term in theme.terms}
    return frozenset(map(term_key, [*nothing_in_particular().terms, *subjects])) - shown


def merged(themes: Iterable[Theme]) -> list[Theme]:
    """Those of one name become one, unless only one of them is hidden."""
    by_name: dict[tuple[str, bool], Theme] = {}
    for theme in themes:
        key = theme.name.casefold(), theme.hide
        whole = by_name.setdefault(key, Theme(name=theme.name, hide=theme.hide))
        for name in _LISTS:
            setattr(whole, name, list(dict.fromkeys(getattr(whole, name) + getattr(theme, name))))
    return list(by_name.values())


def theme_entries(themes: Iterable[Theme]) -> list[dict[str, Any]]:
    return [{k: value for k in _KEYS if (value := getattr(theme, k)) != []} for theme in themes]


def themes_file(themes: Iterable[Theme]) -> str:
    """Write JSON with a theme on each line, which is easier to edit than a term on each."""
    entries = theme_entries(themes)
    lines = ",\n".join(f"  {json.dumps(entry, ensure_ascii=False)}" for entry in entries)
    return f'{{"help": {json.dumps(_HELP)},\n "themes": [\n{lines}\n]}}\n'


def read_themes(path: Path) -> list[Theme]:
    try:
        stored = json.loads(path.read_bytes())
    except OSError as error:
        raise SentilareError(f"--themes {path}: {error.strerror}.") from error
    except json.JSONDecodeError as error:
        place = f"{path}, line {error.lineno}, column {error.colno}"
        cure = "Look for a missing or extra comma or quote."
        raise SentilareError(f"{place}: not valid JSON ({error.msg}). {cure}") from error
    except (ValueError, RecursionError) as error:
        raise SentilareError(f"{path} is not JSON in UTF-8. Save it as that.") from error
    entries = stored.get("themes") if isinstance(stored, dict) else stored
    if not isinstance(entries, list):
        raise SentilareError(f'{path} has no list of "themes". Start from a report\'s themes.json.')
    return parse_themes(entries, path)


def parse_themes(entries: Sequence[Any], path: object) -> list[Theme]:
    themes = merged(_theme(entry, f"{path}, theme {n}") for n, entry in enumerate(entries, 1))
    owners: dict[str, Theme] = {}
    for theme in themes:
        for term in theme.terms:
            if (owner := owners.setdefault(term_key(term), theme)) is not theme:
                raise SentilareError(
                    f"{path}: the term {show(term)} is in both {show(owner.name)} and "
                    f"{show(theme.name)}. Keep it in one, or give the two the same name."
                )
    return themes


def _theme(entry: Any, place: str) -> Theme:
    if not isinstance(entry, dict) or not isinstance(name := entry.get("name"), str):
        raise SentilareError(f'{place}: write it as {{"name": "scent", "terms": ["smell"]}}.')
    if not (name := printable(name).strip()):
        raise SentilareError(f'{place}: the name is empty. To hide a theme, set "hide" to true.')
    place += f" ({show(name)})"
    if strange := [key for key in entry if key not in _KEYS]:
        raise SentilareError(f"{place}: {show(strange[0])} is none of {show_all(_KEYS)}.")
    if not isinstance(hide := entry.get("hide", False), bool):
        raise SentilareError(f'{place}: "hide" is true or false, without quotes.')
    lists = {key: entry.get(key, []) for key in _LISTS}
    for key, texts in lists.items():
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise SentilareError(f'{place}: "{key}" is a list of texts, as in ["one", "two"].')
    return Theme(name=name, hide=hide, **{k: list(map(mend, texts)) for k, texts in lists.items()})
