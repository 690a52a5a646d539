import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sentilare.errors import SentilareError
from sentilare.readers.options import ReadOptions
from sentilare.readers.reviews import ReviewStream
from sentilare.records import Rejected

CLEAN = [("Café, then cake.", 4.5), ("Never again", 1)]
with_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)


def read(path, keep_empty=False, **options):
    """Reviews as (text, rating), rejections as (line, cause)."""
    return [
        (item.line, item.cause) if isinstance(item, Rejected) else (item.text, item.rating)
        for item in ReviewStream([path], ReadOptions(**options), keep_empty=keep_empty)
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.json", '{"text":"Café, then cake.","stars":4.5}\n{"Stars":"1","TEXT":"Never again"}'),
        ("r.csv", '{"reviewText":"Café, then cake.","overall":4.5},\r\n \r\n'
                  '\ufeff{"reviewText":"Never again","overall":1}\r\n'),
        ("r.jsonl", '[{"text":"Café, then cake.","stars":4.5},{"text":"Never again","stars":1}]'),
        ("r", '{\n "text":"Café, then cake.",\n "stars":4.5\n}\n{"text":"Never again","stars":1}'),
        ("r.csv", '\ufeffText,Stars\r\n"Café, then cake.",4.5\r\n,\r\n\r\nNever again,1\r\n'),
        ("r.CSV", "sep=;\nFeedback\n\nRating (1-5);Review Text;\n"
                  "4,5;Café, then cake.;\n1;Never again;"),
        ("r.csv", 'stars, text\r4.5, "Café, then cake."\r1, Never again\r'),
        ("r.txt", "star_rating\treview_body\n4.5\tCafé, then cake.\n1e0\tNever again\n"),
        ("r.json", 'text,score\n"Café, then cake.",4.5\nNever again,1\n'),
    ],
)  # fmt: skip
def test_files_as_people_save_them(write, name, content):
    assert read(write(name, content)) == CLEAN


def test_plain_text_is_one_text_a_line(write):
    path = write("r.txt", "Overall, fine\r\n\nSadly, cold\u2028and\x85late\n")
    assert read(path) == [("Overall, fine", None), ("Sadly, cold\u2028and\x85late", None)]
    assert read(path, keep_empty=True)[1] == ("", None)


def test_a_lone_column_needs_no_quotes(write):
    path = write("r.csv", 'text\nGood, cheap\n""\n"Two\nlines"\n')
    assert read(path) == [("Good, cheap", None), (3, "the text is empty"), ("Two\nlines", None)]


def test_zhangs_escapes_are_undone(write):
    path = write("train.csv", r'"2","A \""caf\u00e9\"".\nYes :\\n"' + '\n"1","No."\n')
    assert read(path) == [('A "café".\nYes :\\n', 2), ("No.", 1)]


def test_each_bad_json_line_costs_only_itself(write):
    rows = [
        '{"text": "First", "stars": 5}',
        '{"text": "Broken, "stars": 4}',
        '{"stars": 3}',
        '{"text": null}',
        '{"text": ["a"]}',
        "[1]",
        '{"text": "a", "stars": NaN}',
        '{"text": "a", "stars": "1,234"}',
        '{"text": "a", "stars": [4]}',
        '{"text": ' + "[" * 100_000,
        '{"text": "Unrated", "stars": null}',
        '{"stars": 1, "text": "Cut o',
    ]
    assert read(write("r.jsonl", "\n".join(rows))) == [
        ("First", 5),
        (2, "not valid JSON"),
        (3, "the text is missing"),
        (4, "the text is empty"),
        (5, "the text is not a string"),
        (6, "not a JSON object"),
        *[(line, "the rating is not a number") for line in (7, 8, 9)],
        (10, "the JSON is nested too deeply"),
        ("Unrated", None),
        (12, "the file ends in the middle of this row"),
    ]


def test_prediction_keeps_empty_texts_and_bad_ratings(write):
    path = write("r.csv", "text,stars\n ,5\nFine,n/a\n")
    assert read(path, keep_empty=True) == [(" ", 5), ("Fine", None)]


BAD_QUOTE = "a quote is unclosed or misplaced"


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ('5,"Open\n4,Next\n3,Last\n', [(2, BAD_QUOTE), ("Next", 4), ("Last", 3)]),
        ('5,"Open\n4,"Next, too"\n', [(2, BAD_QUOTE), ("Next, too", 4)]),
        ('5,"Open\nWell, more\nof it\n3,Last\n', [(2, BAD_QUOTE), ("Last", 3)]),
        ("5,Good, cheap\n3,Last\n", [(2, "the row has too few or too many cells"), ("Last", 3)]),
        ('5,Fine\n4,"Cut o', [("Fine", 5), (3, "the file ends in the middle of this row")]),
        ("stars,text\n5,Fine\n", [(2, "the header is repeated"), ("Fine", 5)]),
    ],
)  # fmt: skip
def test_a_broken_csv_row_takes_no_other_with_it(write, rows, expected):
    assert read(write("r.csv", "stars,text\n" + rows)) == expected


def test_a_broken_row_costs_no_more_where_a_column_holds_no_numbers(write):
    path = write("r.csv", 'text,stars,score\nA,5,3/5\n"Say "hi" ok",4,1/2\nB,3,2/5\nC,2,1/5\n')
    assert read(path) == [("A", 5), (3, BAD_QUOTE), ("B", 3), ("C", 2)]
    path = write("r.csv", 'text,stars\nA,top\n"Say "hi" ok",good\nB,fair\n')
    assert read(path, keep_empty=True) == [("A", None), (3, BAD_QUOTE), ("B", None)]


def test_a_letter_with_empty_lines_is_one_review(write):
    path = write("r.csv", 'text,stars\n"Dear all,\n\nThanks",5\n')
    assert read(path) == [("Dear all,\n\nThanks", 5)]


def test_a_row_never_borrows_another_field(write, caplog):
    rows = ['{"text":"A","stars":5,"score":9}', '{"text":"B","score":87}', '{"comment":"Thanks"}']
    path = write("r.jsonl", "\n".join(rows))
    assert read(path) == [("A", 5), ("B", None), (3, "the text is missing")]
    assert "rows with 'score' but no 'stars' are read as unrated" in caplog.text


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("text\nOverall, good food\nNice\n", ["Overall, good food", "Nice"]),
        ("text\nGood, cheap\nBad, dear\n", ["Good, cheap", "Bad, dear"]),
        ("Reviews\n\ntext\nGood\n", ["Good"]),
        ("Reviews,\nWho,Review\nAl,Good\nBo,Bad\n", ["Good", "Bad"]),
    ],
)
def test_the_header_is_told_from_titles_and_prose(write, content, texts):
    assert [text for text, _ in read(write("r.csv", content))] == texts


def test_tsv_may_quote_or_not(write):
    path = write("r.tsv", 'text\tstars\n"Best" ever\t5\n"So\t1\nA 9" pan\t2\n"Two\nlines"\t3\n')
    assert read(path) == [('"Best" ever', 5), ('"So', 1), ('A 9" pan', 2), ("Two\nlines", 3)]


@pytest.mark.parametrize(
    ("name", "start", "end"),
    [
        ("r.jsonl", '{"text": "', '"}\n{"text": "Next"}\n'),
        ("r.json", '[{"text": "', '"},\n{"text": "Next"}]'),
        ("r.csv", 'id,text\n1,"', '"\n2,Next\n'),
        ("r.txt", "", "\nNext\n"),
    ],
)
@pytest.mark.parametrize("size", [1_000_001, 40_000_000])
def test_a_huge_text_is_rejected_without_being_held(write, name, start, end, size):
    path = write(name, start + "a" * size + end)
    tracemalloc.start()
    rejected, review = read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (rejected[1], review) == ("the text or row is over 1 MB", ("Next", None))
    assert peak < 25_000_000 or name == "r.json"  # There an object may hold all the rows.


def test_a_huge_cell_of_many_lines_is_one_rejection(write):
    path = write(
        "r.csv", 'stars,text\n5,"' + ("Well, " + "so " * 300 + "\n") * 5000 + '"\n4,Next\n'
    )
    assert read(path) == [(2, "a quote is unclosed, or its text is over 1 MB"), ("Next", 4)]


def test_faults_in_a_json_array(write):
    deep = '{"text": ' + "[" * 5000 + "]" * 5000 + "}"
    assert read(write("r.json", f'[{{"text": "A"}},\n{deep},\n7,\n{{"text": "B"}},\n{{"te')) == [
        ("A", None),
        (2, "the JSON is nested too deeply"),
        (3, "not a JSON object"),
        ("B", None),
        (5, "the file ends in the middle of this row"),
    ]


@pytest.mark.parametrize("bad", ['{"text" "B"}', '{"text": "9" pan"}', '{\n"text": "C:\\path"\n}'])
def test_an_invalid_row_of_an_array_costs_only_itself(write, bad):
    path = write("r.json", f'[{{"text": "A"}},\n{bad},\n{{"text": "C"}}]')
    assert read(path) == [("A", None), (2, "not valid JSON"), ("C", None)]


def test_an_array_stops_where_the_next_row_cannot_be_found(write):
    with pytest.raises(SentilareError, match="line 2: not valid JSON"):
        read(write("r.json", '[\n{"text": "9" pan"}, {"text": "B"},\n{"text": "C"}]'))


def test_a_fault_near_the_end_is_not_called_a_cut(write):
    with pytest.raises(SentilareError, match="line 2: not valid JSON"):
        read(write("r.json", '{\n"reviews": [{"text": "A"},]\n}'))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
@pytest.mark.parametrize(
    ("name", "content"),
    [("r.csv", "text\nCafé\n"), ("r.txt", "\nCafé\n"), ("r.json", '[\n{"text": "Café"}]')],
)
def test_a_wrong_encoding_names_the_line_and_the_flag(write, name, content, encoding):
    path = write(name, content.encode(encoding))
    line = 2 if encoding == "cp1252" else 1
    with pytest.raises(SentilareError, match=f"{name}, line {line}: not valid utf-8.*--encoding"):
        read(path)
    assert read(path, encoding=encoding) == [("Café", None)]


def test_bad_bytes_in_json_lines_are_an_error_unless_isolated(write):
    bad, good = b'{"text": "Caf\xe9"}\n', b'{"text": "Tea"}\n'
    (line, cause), review = read(write("r.jsonl", bad + good))
    assert (line, "--encoding" in cause, review) == (1, True, ("Tea", None))
    with pytest.raises(SentilareError, match="--encoding"):
        read(write("r.jsonl", (bad + good) * 11))


def test_lone_surrogates_are_replaced_and_counted(write):
    stream = ReviewStream([write("r.jsonl", r'{"id": "\ud83d", "text": "\ud83d\ude00 好 \ud83d"}')])
    assert [(review.id, review.text) for review in stream] == [("\ufffd", "😀 好 \ufffd")]
    assert stream.notes == ["replaced lone surrogates with U+FFFD in 1 of the texts"]


def test_ids_and_groups(write):
    path = write("r.csv", "ID,Shop,text,stars\n7,North,A,1\n,,B,2\n,,B,2\n,,B,3\n9,,,1\n")
    first, second, repeat, other, rejected = ReviewStream([path], group_by="shop")
    assert (first.id, first.group, second.group, rejected.id) == ("7", "North", None, "9")
    assert second.id == repeat.id != other.id
    with pytest.raises(SentilareError, match="no column 'city'"):
        list(ReviewStream([path], group_by="city"))


def test_columns_can_be_chosen(write):
    path = write("r.csv", "Export\nNote,Mark,text\nFine,80,x\n")
    assert read(path, text_field="note", rating_field="MARK") == [("Fine", 80)]
    stream = ReviewStream([path])
    assert [review.rating for review in stream] == [None]
    assert "--rating-field" in stream.notes[-1]


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("when,blurb\n1 May,Fine\n", {}, "no text column among 'when', 'blurb'.*--text-field"),
        ("".join(f'{n},"A"\n' for n in range(1, 8)), {}, "no text column among '1', 'A'"),
        ("Reviews;;\nName;Note;Opinion\nAl;5;Good\n", {}, "no text column among 'Name'"),
        ("type,message\nreview,Great\nreview,Slow\n", {}, "no text column among 'type'"),
        ("body,comment\nA,B\n", {}, "choose one with --text-field"),
        ("text,stars,rating\nA,1,2\n", {}, "choose one with --rating-field"),
        ("text,text\nA,B\n", {}, "two columns are named 'text'"),
        ("text\nA\n", {"rating_field": "mark"}, "no column 'mark'"),
        ("text\nA\n", {"encoding": "klingon"}, "no such encoding"),
    ],
)
def test_unclear_columns_get_a_message(write, content, options, words):
    with pytest.raises(SentilareError, match=words):
        read(write("r.csv", content), **options)


@with_files
@given(
    name=st.sampled_from(["r.csv", "r.json", "r.txt"]),
    pieces=st.lists(st.sampled_from([*b'text stars 5 " , ; { } [ ] : \\ \xff \0'.split(), b"\n"])),
)
def test_noise_never_crashes(write, name, pieces):
    try:
        read(write(name, b"".join(pieces)))
    except SentilareError as error:
        assert name in str(error)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("yelp_academic_dataset_review.json", 4000),
        ("reviews.jsonl.gz", 26076),
        ("reviews_500.csv", 500),
        ("yelp_review_polarity_csv", 14),
    ],
)
def test_real_yelp_files(real_data, name, rows):
    ratings = [rating for _, rating in read(str(real_data / "yelp" / name))]
    assert len(ratings) == rows
    assert set(ratings) <= {1, 2, 3, 4, 5}
