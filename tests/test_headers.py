import json
from dataclasses import dataclass

import pytest

from sentilare import SentilareError
from sentilare.stored.formats import Format


@dataclass
class Shelf:
    sizes: tuple[int, ...]


SHELF = Format("shelf", 2, Shelf, lambda header, _: {"sizes": [header["size"]]})


def read(**header):
    return SHELF.read(json.dumps({"format": "shelf", "version": 2} | header).encode(), "a.json")


def test_an_old_header_is_lifted_and_only_todays_is_written():
    assert read(version=1, size=3) == read(sizes=[3]) == Shelf((3,))
    assert SHELF.to_json(Shelf((3,))) == {"format": "shelf", "version": 2, "sizes": (3,)}


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"format": "box"}, "a.json is from a box, not a shelf"),
        ({"version": 3}, "reads up to 2. Upgrade"),
        ({"sizes": ["big"]}, r"a.json is damaged.*sizes\[0\]"),
        ({"version": 1}, "a.json is damaged"),
    ],
)
def test_a_wrong_header_names_its_fault(header, message):
    with pytest.raises(SentilareError, match=message):
        read(**header)
