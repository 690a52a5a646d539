"""A rerun parses only what changed, and leaves what a fresh build would."""

import csv
import gzip
import json
import os
import tempfile
import zipfile
from dataclasses import asdict
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sentilare.errors import SentilareError
from sentilare.readers import blocks
from sentilare.readers.blocks import ReviewBlocks
from sentilare.readers.options import ReadOptions
from sentilare.readers.reviews import ReviewStream
from sentilare.records import Rejected, Review
from sentilare_prep.shards.input_index import indexed
from sentilare_prep.shards.output import INPUT_INDEX, OutputFolder
from sentilare_prep.shards.rejections import Rejections
from support import corpus_rows, many_reviews, prep, write_lines

ROWS = many_reviews(600)
LINES = [json.dumps(row).encode() + b"\n" for row in ROWS]
ODD_LINES = [
    *(b"\n", b"{broken\n", b'{"stars": 1, "review_id": "no text"}\n', b'{"text": "cut'),
    *(b'{"text": "caf\xe9", "stars": 1}\n', '{"text": "café", "stars": 1}\r\n'.encode()),
    *(b'{"text": "\\ud800", "stars": 1}\n', b'{"text": "A.", "rating": 2}\r', b"\xef\xbb\xbf"),
    *(b'{"text": "B.", "stars": "4/5"}\n', b'{"text": "C.", "stars": "4/10"}\n', LINES[0] * 40),
    b'{"text": "' + b"long " * 900 + b'"}\n',
]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    sizes = {"_BLOCK_ROWS": 8, "_SMALLEST_BLOCK": 300, "_CHUNK_BYTES": 2000, "MAX_ROW_CHARS": 3000}
    for name, size in sizes.items():
        monkeypatch.setattr(blocks, name, size)


@pytest.fixture
def parsed(monkeypatch):
    """The line of each row that has been made a review."""
    lines, review = [], ReviewStream._review

    def counting(self, file, line, *others):
        lines.append(line)
        return review(self, file, line, *others)

    monkeypatch.setattr(ReviewStream, "_review", counting)
    return lines


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_equals_a_fresh_build(source, out, **settings):
    fresh = Path(tempfile.mkdtemp(dir=out.parent))
    prep(source, fresh, **settings)
    assert files(out) == files(fresh)


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize(("place", "removed", "added"), [(600, 0, 6), (300, 1, 1), (0, 0, 1)])
def test_a_change_parses_only_the_rows_near_it(tmp_path, parsed, pack, place, removed, added):
    source, out, lines = tmp_path / "in.jsonl", tmp_path / "out", [*LINES, b"{broken\n"]
    source.write_bytes(pack(b"".join(lines)))
    prep(source, out, shard_rows=10)
    lines[place : place + removed] = [b'{"text": "New.", "stars": 1}\n'] * added
    source.write_bytes(pack(b"".join(lines)))
    parsed.clear()
    prep(source, out, shard_rows=10)
    assert added <= len(parsed) < 80
    assert_equals_a_fresh_build(source, out, shard_rows=10)


def test_an_edit_that_keeps_size_and_time_is_found(tmp_path):
    source = write_lines(tmp_path / "in.jsonl", ROWS)
    prep(source, tmp_path / "out")
    before = source.stat()
    source.write_bytes(source.read_bytes().replace(b"Visit 300.", b"Tried 300."))
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    prep(source, tmp_path / "out")
    assert corpus_rows(tmp_path / "out")[300]["text"].endswith("Tried 300.")


@pytest.fixture
def folder(tmp_path):
    """Inputs of several kinds."""
    (folder := tmp_path / "in").mkdir()
    (folder / "a.jsonl.gz").write_bytes(gzip.compress(b"".join([*LINES[:200], *ODD_LINES[:3]])))
    with zipfile.ZipFile(folder / "b.zip", "w") as archive:
        archive.writestr("b.jsonl", b"".join([*LINES[200:400], *ODD_LINES[4:7]]))
        archive.writestr("README.md", "Reviews.")
    with (folder / "c.csv").open("w", newline="") as file:
        csv.writer(file).writerows([ROWS[0], *(row.values() for row in ROWS[400:])])
    return folder


def test_unchanged_files_are_not_unpacked_and_their_notes_are_said_again(
    folder, tmp_path, monkeypatch
):
    said = []
    monkeypatch.setattr("sentilare.readers.messages.logger.warning", lambda _, x: said.append(x))
    first, before, notes = prep(folder, tmp_path / "out"), files(tmp_path / "out"), said[:]
    monkeypatch.delattr("sentilare.readers.sources.Unpacker.sources")
    again = prep(folder, tmp_path / "out")
    assert (again.rows, again.rejected, again.shards_built) == (first.rows, 3, 0)
    assert files(tmp_path / "out") == before
    assert len(notes) == 2 and said == notes * 2


def test_a_shard_to_be_built_gets_its_rows_from_unchanged_files(folder, tmp_path, parsed):
    out = tmp_path / "out"
    prep(folder, out)
    shards = json.loads((out / "_manifest.json").read_text())["shards"]
    damaged = out / shards[1]["name"]
    damaged.write_bytes(damaged.read_bytes()[::-1])
    parsed.clear()
    assert prep(folder, out).shards_built == 1
    assert shards[1]["rows"] <= len(parsed) < 150
    write_lines(folder / "b2.jsonl", [{"text": "Between two files.", "stars": 3}])
    assert 1 <= prep(folder, out).shards_built <= 3
    assert_equals_a_fresh_build(folder, out)
    prep(folder, out, shard_rows=100)
    assert_equals_a_fresh_build(folder, out, shard_rows=100)


@pytest.mark.parametrize("name", [INPUT_INDEX, "_checksums.json"])
@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:300] + b"?" + b[301:]])
def test_a_damaged_index_costs_no_shard(folder, tmp_path, name, damage):
    prep(folder, out := tmp_path / "out")
    before = files(out)
    (out / name).write_bytes(damage(before[name]))
    assert prep(folder, out).shards_built == 0
    assert files(out) == before


def test_other_flags_read_the_same_bytes_anew(tmp_path):
    source = write_lines(tmp_path / "in.jsonl", [{**row, "other": {"x": "So."}} for row in ROWS])
    prep(source, tmp_path / "out")
    prep(source, tmp_path / "out", text_field="other.x")
    assert {row["text"] for row in corpus_rows(tmp_path / "out")} == {"So."}


def test_a_moved_file_is_known_by_its_bytes(tmp_path, parsed):
    (tmp_path / "a.jsonl").write_bytes(b"".join([*LINES, b"{broken\n"]))
    prep(tmp_path / "a.jsonl", tmp_path / "out")
    parsed.clear()
    prep((tmp_path / "a.jsonl").rename(tmp_path / "b.jsonl"), tmp_path / "out")
    assert not parsed
    assert_equals_a_fresh_build(tmp_path / "b.jsonl", tmp_path / "out")


def test_a_folder_without_reviews_still_says_why(tmp_path):
    (tmp_path / "in").mkdir()
    for name in "ab":
        write_lines(tmp_path / "in" / f"{name}.jsonl", [{"city": "Oslo"}])
    with pytest.raises(SentilareError, match=r"nothing to read\n.*a\.jsonl: has no text column"):
        prep(tmp_path / "in", tmp_path / "out")


def test_a_text_field_that_no_file_has_stops_prep_before_any_work(tmp_path):
    (folder := tmp_path / "in").mkdir()
    write_lines(folder / "a.jsonl", [{"text": "Bright.", "stars": 5}])
    write_lines(folder / "b.jsonl", [{"said": "Dim.", "stars": 1}])
    with pytest.raises(SentilareError, match="has no column 'titel'"):
        prep(folder, tmp_path / "out", text_field=["text", "said", "titel"])
    assert not (tmp_path / "out").exists()
    assert prep(folder, tmp_path / "out", text_field=["text", "said"]).rows == 2


def through_the_index(source, out, midway=lambda: None):
    """What prep would get: the reviews, the bad rows and the notes."""
    stream, output = (
        ReviewBlocks([str(source)], ReadOptions(), exclude=None),
        OutputFolder(str(out)),
    )
    output.survey({})
    with tempfile.TemporaryFile() as log, indexed(stream, output) as index:
        reviews = []
        for batch in index.batches(Rejections(log, None)):
            midway()
            reviews += batch.rows()
        index.save(output)
        log.seek(0)
        return reviews, [json.loads(line) for line in log], stream.notes


def test_a_file_that_changes_during_a_run_is_never_taken_for_the_old_one(tmp_path):
    source, out = write_lines(tmp_path / "in.jsonl", ROWS), tmp_path / "out"
    changes = [lambda: write_lines(source, ROWS[:500])]
    through_the_index(source, out, lambda: changes and changes.pop()())
    assert len(through_the_index(write_lines(source, ROWS), out)[0]) == 600
    with pytest.raises(SentilareError, match="changed while prep was reading it"):
        changes.append(lambda: write_lines(source, ROWS[1:]))
        through_the_index(source, out, lambda: changes and changes.pop()())


def as_streamed(source):
    stream = ReviewStream([str(source)])
    rows = list(stream)
    rejected = [asdict(row) for row in rows if isinstance(row, Rejected)]
    return [row for row in rows if isinstance(row, Review)], rejected, stream.notes


def outcome(read, *arguments):
    try:
        return read(*arguments)
    except SentilareError as error:
        return str(error)


edits = st.tuples(
    st.integers(0, 260), st.integers(0, 3), st.sampled_from(ODD_LINES), st.sampled_from([0, 1, 7])
)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(edits, max_size=4), min_size=2, max_size=4))
def test_after_any_edits_the_index_gives_what_the_plain_reader_does(versions):
    lines = LINES[:260]
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "in.jsonl")
        for version in versions:
            for place, removed, line, times in version:
                lines[place : place + removed] = [line] * times
            source.write_bytes(b"".join(lines))
            expected = outcome(as_streamed, source)
            assert outcome(through_the_index, source, Path(folder, "out")) == expected


def test_scattered_bad_bytes_still_mean_a_wrong_encoding(tmp_path):
    lines = [ODD_LINES[4] if n > 250 and n % 25 == 0 else line for n, line in enumerate(LINES)]
    (source := tmp_path / "in.jsonl").write_bytes(b"".join(lines))
    with pytest.raises(SentilareError, match="line 526: not valid utf-8"):
        prep(source, tmp_path / "out")
    assert prep(source, tmp_path / "out", encoding="cp1252").rows == 600
