"""Reads the Story Cloze test: four sentences, two endings, and the right one counted from 1."""

from sentilare.readers.fields import ID, Fields, get, has, require
from sentilare.readers.messages import BadRow, show
from sentilare.readers.row_file import RowFile
from sentilare.readers.values import to_index, to_text

_STORY = [(f"inputsentence{number}",) for number in (1, 2, 3, 4)]
_ENDINGS = [(f"randomfifthsentencequiz{number}",) for number in (1, 2)]
_ANSWER = ("answerrightending",)
COLUMNS = (*_STORY, *_ENDINGS, _ANSWER)


def has_signature(row: Fields) -> bool:
    return has(row, _STORY[0]) and has(row, _ENDINGS[0])


def convert(file: RowFile, row: Fields) -> Fields:
    story = [to_text(require(row, "story's sentence", name), keep_empty=False) for name in _STORY]
    endings = [require(row, "story's ending", name) for name in _ENDINGS]
    if (answer := to_index(get(row, _ANSWER), "label")) not in (None, 1, 2):
        raise BadRow("the label is not a choice's number, counted from 1", show(answer))
    fields = {"id": get(row, ID), "context": " ".join(story), "choices": endings}
    return {**fields, "label": answer and answer - 1}
