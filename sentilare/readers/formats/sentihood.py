"""SentiHood: `opinions` of a category, which it calls an aspect, about LOCATION1 or LOCATION2."""

from sentilare.readers.fields import CATEGORIES, CATEGORY, Fields, has
from sentilare.readers.messages import BadRow, show
from sentilare.readers.row_file import RowFile
from sentilare.readers.values import from_json, to_list

SCORED_CATEGORIES = ("general", "price", "safety", "transit-location")
TARGETS = ("LOCATION1", "LOCATION2")
MARK = "is SentiHood"
"""The field that marks its sentences, which BERT-IL's form asks about each target."""


def has_signature(row: Fields) -> bool:
    match from_json(row.get("opinions")):
        case [{"aspect": _} | {"category": _}, *_]:
            return not has(row, CATEGORIES, CATEGORY)
    return False


def convert(file: RowFile, row: Fields) -> Fields:
    categories = []
    for opinion in to_list(row.get("opinions"), "opinions"):
        if not isinstance(opinion, dict):
            raise BadRow("an opinion is not an object", show(opinion))
        item = {"category": opinion.get("aspect"), **opinion}
        if item.get("target_entity") in TARGETS and item["category"] not in SCORED_CATEGORIES:
            file.notes.count(
                "left out {} of the opinions, as outside the scored categories", file.name
            )
            continue
        for key in ("sentiment", "polarity", "label"):
            if isinstance(item.get(key), str):
                item[key] = item[key].lower()
        categories.append(item)
    is_sentihood = any(target in str(row.get("text")) for target in TARGETS)
    return {**row, "categories": categories, MARK: is_sentihood}
