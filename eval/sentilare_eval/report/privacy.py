"""Hides email addresses, phone numbers and card numbers, so that a report is safe to forward.

A whole text is blotted first, character for character. Its offsets then still hold, and no later
cut of a quote or a name can leave half of a number unrecognised.
"""

import re

# Unicode reserves these for a program's own use, so no review holds them.
_EMAIL, _PHONE, _CARD = "\ufdd0", "\ufdd1", "\ufdd2"
_PLACEHOLDERS = {_EMAIL: "[email]", _PHONE: "[phone]", _CARD: "[card]"}
_BLOTS = re.compile("|".join(f"{blot}+" for blot in _PLACEHOLDERS))

_MAY_HOLD_ANY = re.compile(
    r"[@＠]|&#|%40|[(\[]at[)\]]|mail|yahoo|outlook|icloud|\d(?:[\W_]{0,3}\d){6}", re.IGNORECASE
)
# Spaces and a missing ending are forgiven only before the name of a provider of mail.
_ADDRESS = re.compile(
    r"""(?:(?<![\w.+%'-])|(?<=\.\.)(?=\w))[\w.+'-]{1,64}+(?:
        (?:[@＠]|[ ]@[ ]|&\#0?64;|%40|[ ]?[(\[]at[)\]][ ]?)
        [\w-]{1,63}+(?:(?:\.|[ ]?[(\[]dot[)\]][ ]?)[\w-]{1,63}){1,5}(?<=[a-z])
      | (?:[ ]?@[ ]?|[ ]at[ ](?=\w+[ ]dot[ ]))(?:[gy]mail|hotmail|yahoo|outlook|icloud)\b
        (?:(?:[ ]?[.,][ ]?|[ ]dot[ ])(?:com|co\.\w\w)\b)?
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_GAP, _CARD_GAP = r"(?:[^\S\n]{0,2}[-‐‑–—−.]?[^\S\n]{0,2})", r"(?:\s{0,2}[-‐‑–—−./_]?\s{0,2})"
_START, _END = r"(?<![\d$€£¥₹])(?<!\d[.,/-])", r"(?!\d|-\d{4}|[,:]\d{2,3}(?!\d)|[ ]?[%€])"
# It looks ahead from every start, since a year or an order's number may stand before a card's.
_CARD_NUMBER = re.compile(
    rf"{_START}(?=(\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}|(?:\d{{4}}{_CARD_GAP}){{3}}\d{{1,7}})(?!\d))"
)
_PHONE_NUMBER = re.compile(
    rf"""{_START}(?:
        (?:\(\+\d{{1,3}}\)[ ]?\d|(?:\+|\b00)[ ]?[1-9])  # International.
        (?:(?:[ ]?\(\d{{1,4}}\))?(?:{_GAP}|/)\d){{6,14}}
      | (?:1{_GAP})?(?:\(\d{{3}}\){_GAP}|\d{{3}}[-‐‑–—−. /])\d{{3}}{_GAP}\d{{4}}  # US.
      | (?<!\w)(?:\((?=\d{{2,5}}\)))?0[1-9](?:\)?(?:{_GAP}|/)\d){{7,10}}  # National.
      | \(\d{{2,4}}\)[ ]?\d(?:{_GAP}\d){{6,8}}  # After an area code.
      | (?P<bare>(?<![^\W_])\d(?:{_GAP}\d){{6,12}}(?![a-z]))
    ){_END}""",
    re.VERBOSE | re.IGNORECASE,
)
_USUAL_BARE_PHONE = re.compile(
    r"(?:1|91)?[2-9]\d{4}[ -]?\d{5}|1[3-9]\d \d{4} \d{4}|\d{3}( \d\d){3}"
)
_DATE = re.compile(
    r"\d\d?([-./ ])\d\d?\1(?:19|20)\d\d\b|(?:19|20)\d\d[-./]\d\d?[-./]\d\d?\b|\d\d?/\d\d? ?[-–]"
    r"|\d\d([-./])\d\d\2\d\d\b(?!\2)|(?:(?:19|20)\d\d\W*)+$|(?:\d+\.\d\d(?:[ –-]+|$))+$"
)
_PART_NUMBER = re.compile(r"\d{3} ?- ?\d{5} ?- ?\d\d")
_AMOUNTS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+|(?:[1-9]\d{0,4}00(?:[ –-]+|$))+")
_ASKS_FOR_A_CALL = re.compile(
    r"\b(?:call\w*|phone|tel|telephone|ph|text|sms|whatsapp|mobile|mob|cell|contact|reach|ring|fax"
    r"|my number)\b(?:(?!cost|price)[^\d.!?]){0,25}\.? ?$",
    re.IGNORECASE,
)
_CODE_WORDS = "model|serial|part|sku|isbn|asin|upc|ean|imei|tracking|build|version|firmware"
_NUMBER_WORDS = r"\b(?: (?:number|no\.?|id|code|is|was)(?!\w)|[ :#-])*$"
_NAMES_A_CODE = re.compile(rf"\b(?:{_CODE_WORDS}){_NUMBER_WORDS}", re.IGNORECASE)
_MAY_NAME_A_CODE = re.compile(
    rf"\b(?:order|item|product|ref\.?|reference|invoice|ticket|case|booking){_NUMBER_WORDS}"
    r"|(?-i:\b[A-Z\d]+-$)|\#$",
    re.IGNORECASE,
)
_LOOK_BACK, _MOST_IN_A_ROW = 40, 5
_FOLDERS = re.compile(r"(?:(?<=\()|(?<=first in ))(?:/|~/|s3://|[A-Z]:\\)[^()]*[/\\]")


def blot(text: str) -> str:
    """Overwrite each address and number with a mark of its kind, and keep the text's length."""
    if not _MAY_HOLD_ANY.search(text):
        return text
    text = _ADDRESS.sub(lambda found: _EMAIL * len(found[0]), text)
    if cards := [found.span(1) for found in _CARD_NUMBER.finditer(text) if _is_card(found)]:
        letters = list(text)
        for start, end in cards:
            letters[start:end] = _CARD * (end - start)
        text = "".join(letters)
    for _ in range(_MOST_IN_A_ROW):  # A number after a slash shows once the one before it is gone.
        before, text = text, _PHONE_NUMBER.sub(_blot_phone, text)
        if text == before:
            break
    return text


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
    number, before = found[1], _before(found)
    digits = [int(digit) for digit in number if digit.isdecimal()]
    if _DATE.match(number) or _AMOUNTS.fullmatch(number) or digits[0] not in range(2, 7):
        return False
    luhn = sum(digits[::-2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])
    is_grouped = not number.isdecimal() and len(digits) >= 15
    is_code = _NAMES_A_CODE.search(before) or _MAY_NAME_A_CODE.search(before)
    return luhn % 10 == 0 or ((is_grouped or "card" in before.lower()) and not is_code)


def _blot_phone(found: re.Match[str]) -> str:
    number, before = found[0], _before(found)
    is_asked = _ASKS_FOR_A_CALL.search(before) or found.string.startswith(" is my", found.end())
    if "+" in number:
        is_phone = True
    elif _DATE.match(number) or _NAMES_A_CODE.search(before):
        is_phone = False
    elif found["bare"]:
        is_usual = _USUAL_BARE_PHONE.fullmatch(number) and not _MAY_NAME_A_CODE.search(before)
        is_phone = bool(is_asked or is_usual) and not _AMOUNTS.fullmatch(number)
    else:
        is_code = _MAY_NAME_A_CODE.search(before) or _PART_NUMBER.fullmatch(number)
        is_phone = bool(is_asked) or not is_code
    return _PHONE * len(number) if is_phone else number


def _before(found: re.Match[str]) -> str:
    return found.string[max(0, found.start() - _LOOK_BACK) : found.start()]
