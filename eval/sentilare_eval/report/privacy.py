"""Hides email addresses, phone numbers and card numbers, so that a report is safe to forward.

A whole text is blotted first, character for character. Its offsets then still hold, and no later
cut of a quote or a name can leave half of a number unrecognised.
"""

import re

# Unicode reserves these for a program's own use, so no review holds them.
_EMAIL, _PHONE, _CARD = "\ufdd0", "\ufdd1", "\ufdd2"
_PLACEHOLDERS = {_EMAIL: "[email]", _PHONE: "[phone]", _CARD: "[card]"}
_BLOTS = re.compile("|".join(f"{blot}+" for blot in _PLACEHOLDERS))

_MAY_HOLD_ANY = re.compile(r"[@＠]|[(\[]at[)\]]|\d(?:[^\w,]{0,3}\d){6}", re.IGNORECASE)
_ADDRESS = re.compile(
    r"(?<![\w.+%'-])[\w.+%'-]{1,64}+(?:[@＠]| @ | ?[(\[]at[)\]] ?)"
    r"[\w-]{1,63}+(?:(?:\.| ?[(\[]dot[)\]] ?)[\w-]{1,63}+){1,5}(?<=[a-z])",
    re.IGNORECASE,
)
_GAP = r"(?:[^\S\n]{0,2}[-‐‑–.]?[^\S\n]{0,2})"
_START, _END = r"(?<![\d$€£¥₹])(?<!\d[.,/-])", r"(?!\d|[,:]\d|[ ]?[%€])"
_CARD_NUMBER = re.compile(
    rf"{_START}(?:\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}|(?:\d{{4}}{_GAP}){{3}}\d{{1,7}})(?!\d)"
)
_PHONE_NUMBER = re.compile(
    rf"""{_START}(?:
        (?:\+|\b00)[ ]?[1-9](?:(?:[ ]?\(\d{{1,4}}\))?(?:{_GAP}|/)\d){{6,14}}  # International.
      | (?<![a-z]-)(?:1{_GAP})?(?:\(\d{{3}}\){_GAP}|\d{{3}}[-‐‑–. /])\d{{3}}{_GAP}\d{{4}}  # US.
      | (?<!\w)(?<![a-z]-)(?:\((?=\d{{2,5}}\)))?0[1-9](?:\)?(?:{_GAP}|/)\d){{7,10}}  # National.
      | (?P<bare>(?<![\w\#-])\d(?:{_GAP}\d){{6,12}}(?![a-z]))
    ){_END}""",
    re.VERBOSE | re.IGNORECASE,
)
_DATE = re.compile(
    r"\d\d?([-./ ])\d\d?\1(?:19|20)\d\d\b|(?:19|20)\d\d[-./]\d\d?[-./]\d\d?\b"
    r"|\d\d([-./])\d\d\2\d\d\b(?!\2)|(?:(?:19|20)\d\d\W*)+$|(?:\d+\.\d\d(?:[ –-]+|$))+$"
)
_ASKS_FOR_A_CALL = re.compile(
    r"\b(?:call\w*|phone|tel|telephone|ph|text|sms|whatsapp|mobile|mob|cell|contact|reach|ring|fax"
    r"|my number)\b[^\d.!?]{0,20}\.? ?$",
    re.IGNORECASE,
)
_NAMES_A_CODE = re.compile(
    r"\b(?:model|order|serial|part|item|sku|isbn|asin|upc|ean|tracking|ref|reference|invoice|build"
    r"|version|firmware|ticket|case|booking)\b(?: (?:number|no|id|code|is|was)\b|[\s.:#-])*$",
    re.IGNORECASE,
)
_LOOK_BACK = 40
_FOLDERS = re.compile(r"(?:(?<=\()|(?<=first in ))(?:/|~/|s3://|[A-Z]:\\)[^()]*[/\\]")


def blot(text: str) -> str:
    """Overwrite each address and number with a mark of its kind, and keep the text's length."""
    if not _MAY_HOLD_ANY.search(text):
        return text
    text = _ADDRESS.sub(lambda found: _EMAIL * len(found[0]), text)
    text = _CARD_NUMBER.sub(
        lambda found: _CARD * len(found[0]) if _is_card(found) else found[0], text
    )
    return _PHONE_NUMBER.sub(
        lambda found: _PHONE * len(found[0]) if _is_phone(found) else found[0], text
    )


def is_blotted(text: str) -> bool:
    return bool(_BLOTS.search(text))


def name_blots(text: str) -> str:
    """Write each blot as `[email]`, `[phone]` or `[card]`."""
    return text if text.isascii() else _BLOTS.sub(lambda found: _PLACEHOLDERS[found[0][0]], text)


def mask(text: str) -> str:
    return name_blots(blot(text))


def mask_note(note: str) -> str:
    """Mask one of our own notes. The folders above a file in brackets may name their owner."""
    return mask(_FOLDERS.sub("", note))


def _is_card(found: re.Match[str]) -> bool:
    """A number that is written in fours, or says that it is a card, may have a typo in it."""
    digits = [int(digit) for digit in found[0] if digit.isdecimal()]
    if _DATE.match(found[0]) or digits[0] not in range(2, 7):
        return False
    luhn = sum(digits[::-2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])
    is_grouped = not found[0].isdecimal() and len(digits) >= 15
    looks_like_card = is_grouped or "card" in _before(found).lower()
    return luhn % 10 == 0 or (looks_like_card and not _NAMES_A_CODE.search(_before(found)))


def _is_phone(found: re.Match[str]) -> bool:
    number, before = found[0], _before(found)
    if _DATE.match(number) or (_NAMES_A_CODE.search(before) and number[0] != "+"):
        return False
    has_usual_length = re.fullmatch(r"(?:1|91)?[2-9]\d{4} ?\d{5}", number)
    return not found["bare"] or bool(has_usual_length or _ASKS_FOR_A_CALL.search(before))


def _before(found: re.Match[str]) -> str:
    return found.string[max(0, found.start() - _LOOK_BACK) : found.start()]
