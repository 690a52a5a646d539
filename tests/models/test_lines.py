import pytest

from sentilare import SentilareError
from sentilare.inference.lines import predict_file
from sentilare.readers.options import LabelOptions

GOOD, BLANK, BAD = '{"text": "Fine tea."}\n', '{"text": " "}\n', '{"text": "cut sho\n'


def test_a_few_unreadable_rows_cost_only_their_own_answers(joint, tmp_path):
    (path := tmp_path / "a.jsonl").write_text(GOOD + BAD + GOOD + BLANK * 4)
    lines = predict_file(joint, str(path), LabelOptions())
    assert ["error" in line for line in lines] == [False, True] + [False] * 5


def test_it_fails_when_most_rows_are_unreadable_blank_ones_aside(joint, tmp_path):
    (path := tmp_path / "a.jsonl").write_text(GOOD + BAD * 2 + BLANK * 4)
    lines = []
    with pytest.raises(SentilareError, match=r"2 of 3 rows could not be read.*line 2"):
        lines.extend(predict_file(joint, str(path), LabelOptions()))
    assert len(lines) == 7
