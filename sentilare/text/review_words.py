"""Splits a chunk into annotator 2's words, by Treebank conventions adapted to reviews.

A chunk is a run of text without white space. It can hold several sentences ("good.The"), so each
word gets marks, from which `review_sentences` finds their ends. Stored corpora and models depend on
these rules, so a change needs a new annotator.
"""

from collections.abc import Iterator
from itertools import pairwise

import regex

from sentilare.text import treebank
from sentilare.text.cleaning import EMOJI
from sentilare.text.memo import Memo
from sentilare.text.treebank import Chunk

# How much a word looks like a sentence's first. One that TRAILS belongs to what came before.
TRAILS, PLAIN, CAPITAL, OPENER, BULLET = range(5)
# A word ends its sentence if the next one reaches a given level. Most words need a bullet.
RUNS_ON = BULLET
# A mark holds both levels, and whether the word could make a sentence alone.
LEVEL_BITS, HAS_CONTENT = 3, 64
_IN_A_SENTENCE = RUNS_ON << LEVEL_BITS | HAS_CONTENT

_TITLES = {"mr", "mrs", "ms", "dr", "prof", "mt", "vs", "rs", "approx", "esp", "e.g", "i.e", "incl"}
# These can also stand last in a sentence.
_ABBREVIATIONS = (treebank.ABBREVIATIONS - _TITLES) | {
    *("etc", "oz", "lb", "lbs", "hr", "hrs", "min", "mins", "yr", "yrs", "sq", "pt", "qt", "pkg"),
    *("tsp", "tbsp", "ver", "vol", "ext", "apt", "hwy", "mgr", "def", "appt", "apr", "sep", "ph.d"),
}
_BEFORE_NUMBER = {"no", "v", "mar", "jun", "jul", "max"}
_INITIALS = regex.compile(r"(?!I)\p{Lu}|[\d:]*+(?:\p{L}\.)+\p{L}")
_OPENERS = {
    *("i", "we", "you", "he", "she", "it", "they", "the", "this", "that", "these", "there", "my"),
    *("our", "but", "so", "if", "when", "however", "also", "then", "overall", "very", "not"),
}
_WITH_SLASH = {"w/", "w/o", "w/out", "b/c", "a/c", "n/a", "i/o", "and/or"}
_NO_APOSTROPHE = {
    *("dont", "doesnt", "didnt", "isnt", "arent", "wasnt", "werent", "hasnt", "havent", "hadnt"),
    *("wouldnt", "couldnt", "shouldnt", "cant", "wont", "aint"),
}
_SPECIAL = {*_NO_APOSTROPHE, *treebank.FUSED, *_TITLES, *_ABBREVIATIONS, "no", "in", "www"}
_MARKS = '.,!?;:)"'
_CLOSERS = frozenset([*"\"')]}”»」』", "''"])
_BULLETS = frozenset("•‣◦▪●►➤")
_STOPS = frozenset("!?。！？")

_DOMAINS = "com|org|edu|gov|info|biz"
# With a capital, these are more often a new sentence's first word.
_SUFFIXES = "net|io|co|uk|ca|de|fr|au|in|ly|js|html?|php|pdf|txt|docx?|jpe?g|png|exe|apk|mp[34]"
_LAST = r"""[^\s.,;:!?'"()\[\]<>]"""
_WORD = regex.compile(
    rf"""
    (?P<address>
        (?i:https?://|www\.) (?: [.,;:!?'()]*+ {_LAST} )++
      | (?: [\w.+-]{{1,64}}+ @ )? [a-zA-Z0-9-]{{1,63}}+ \. (?: [a-z0-9-]{{1,63}}+ \. ){{0,3}}
        (?: (?i:{_DOMAINS}) | {_SUFFIXES} | NET ) (?![\w'-]) (?: / (?: [.?]*+ {_LAST} )*+ )?
    )
    | (?P<face> (?: [:;=] '? -? (?: \)++ | \(++ | [DPp] ) | <3++ ) (?!\w) )
    | (?P<emoji> (?= [{EMOJI}] | .\ufe0f?\u20e3 ) \X )
    | (?P<run> (?= [\p{{L}}\p{{N}}] | '\w | (?<![\w.!?)])[.-]\d )
        (?: [\p{{L}}\p{{M}}\p{{N}}] | '(?!') | (?<=\w)[_&](?=[\p{{L}}\p{{N}}])
          | -(?=[\p{{L}}\p{{N}}]) | (?<=\d)[,:](?=\d) | /(?!/) | \.(?!\.) )++
    )
    | \.{{2,}} | -{{2,}} | [!?]++ | `++ | '' | \*++ | \X
    """,
    regex.VERBOSE,
)
_SLASH = regex.compile(r"((?<!\d)/|/(?!\d))")
_LIST_NUMBER = regex.compile(r"\d{1,2}")


def split_chunk(chunk: str) -> Chunk:
    """Split a chunk into words, with a fast path for a plain word followed by punctuation."""
    word = chunk.rstrip(_MARKS)
    if len(word) < 2 or not (word.isalpha() and word.isascii()) or word.lower() in _SPECIAL:
        return _split(chunk)
    forms, lengths, marks = _AFTER_A_WORD[chunk[len(word) :]]
    first = _opening(word) | _IN_A_SENTENCE
    return Chunk((word, *forms), (len(word), *lengths), (first, *marks))


def _split_after_a_word(rest: str) -> Chunk:
    forms, lengths, marks = _split(f"word{rest}")
    return Chunk(forms[1:], lengths[1:], marks[1:])


_AFTER_A_WORD = Memo(_split_after_a_word)


def _split(chunk: str) -> Chunk:
    words = list(_words(chunk))
    forms, marks = [], []
    for index, (word, opens, ends) in enumerate(words):
        previous = words[index - 1][0] if index else ""
        after = words[index + 1][0] if index + 1 < len(words) else ""
        if word in _CLOSERS and previous and not after[:1].isalnum():
            opens = TRAILS
        if word[-1] in _STOPS and after in _CLOSERS:  # "Wow!" she said
            ends = CAPITAL
        is_negation = word.lower() == "nt" and previous.isalpha()
        forms.append("n't" if is_negation else treebank.quote_form(word, previous))
        has_content = any(map(str.isalnum, word)) and opens != TRAILS
        has_content = has_content and not _LIST_NUMBER.fullmatch(word)
        marks.append(opens | ends << LEVEL_BITS | has_content * HAS_CONTENT)
    return Chunk(tuple(forms), tuple(len(word) for word, _, _ in words), tuple(marks))


def _opening(word: str) -> int:
    if not word[0].isupper():
        return PLAIN
    if word.lower() in _OPENERS:
        return OPENER
    return PLAIN if word.isupper() else CAPITAL


def _words(chunk: str) -> Iterator[tuple[str, int, int]]:
    """Yield each word, its opening level, and the level that the next needs to start a sentence."""
    for match in _WORD.finditer(chunk):
        word, kind = match[0], match.lastgroup
        if kind == "run":
            yield from _run_words(word)
        elif word in _BULLETS:
            yield word, BULLET, RUNS_ON
        elif kind in ("face", "emoji"):
            yield word, TRAILS, CAPITAL
        elif word == "." or word[-1] in _STOPS:
            yield word, TRAILS, PLAIN
        elif word == "…" or word.startswith(".."):
            yield word, TRAILS, CAPITAL
        else:
            yield word, TRAILS if word in ",;:)" else PLAIN, RUNS_ON


def _run_words(run: str) -> Iterator[tuple[str, int, int]]:
    """Split a run of letters and digits at the stops, slashes and apostrophes within it."""
    for part, ends in _at_stops(run) if "." in run else [(run, RUNS_ON)]:
        if part == ".":
            yield part, TRAILS, ends
            continue
        whole = "/" not in part or part.lower() in _WITH_SLASH
        for word in [part] if whole else filter(None, _SLASH.split(part)):
            pieces = (word[:-2], word[-2:]) if word.lower() in _NO_APOSTROPHE else None
            for piece in pieces or treebank.pieces(word):
                yield piece, _opening(piece), ends if piece.endswith(".") else RUNS_ON


def _at_stops(run: str) -> Iterator[tuple[str, int]]:
    """Cut at each stop that is no decimal point. An abbreviation keeps its own."""
    segments = run.split(".")
    first = 0
    for index, (left, right) in enumerate(pairwise(segments)):
        if _is_inner_stop(left, right):
            continue
        stem, first = ".".join(segments[first : index + 1]), index + 1
        lower = stem.lower()
        if lower in _TITLES:
            yield f"{stem}.", RUNS_ON
        elif lower in _ABBREVIATIONS or _INITIALS.fullmatch(stem):
            yield f"{stem}.", CAPITAL if lower == "etc" else OPENER
        else:
            yield from [(stem, RUNS_ON)] if stem else []
            yield ".", CAPITAL if lower in ("no", "in") else PLAIN
    if rest := ".".join(segments[first:]):
        yield rest, RUNS_ON


def _is_inner_stop(left: str, right: str) -> bool:
    if right[:1].isdigit():  # 2.5, .99, No.1
        return not left[-1:].isalpha() or left.lower() in _BEFORE_NUMBER
    letters = left.lstrip("0123456789:")
    is_initial = len(letters) == 1 or left == "Ph"
    return (is_initial and len(right) == 1) or (left[-1:].isdigit() and right == "x")
