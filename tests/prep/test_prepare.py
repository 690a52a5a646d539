import gzip
import json
import os
import shutil
import socket

import pyarrow.dataset
import pytest

import sentilare
from sentilare.errors import SentilareError
from sentilare.records import POS_NAMES
from sentilare.stored.corpus import Corpus
from sentilare_prep.inspection import inspect_corpus
from sentilare_prep.shards.output import OutputFolder
from support import corpus_rows, many_reviews, prep, read_lines, write_lines


@pytest.fixture
def rows():
    return many_reviews(400)


@pytest.fixture
def build(tmp_path):
    def build(rows, out="corpus", **settings):
        return prep(write_lines(tmp_path / "in.jsonl", rows), tmp_path / out, **settings)

    return build


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_the_columns_hold_the_annotation(build, tmp_path):
    texts = ["It isn’t bad. 😀 Good!", "这家店很好吃。", "word " * 2000, " padded \n"]
    build([{"text": text, "stars": 2.5} for text in texts] + [{"text": "No stars."}])
    stored = corpus_rows(tmp_path / "corpus")
    assert [row["rating"] for row in stored] == [2.5] * 4 + [None]
    for text, row in zip(texts, stored, strict=False):
        annotation = sentilare.annotate(text, attention="prior")
        columns = zip(row["word_start"], row["word_end"], row["pos"], row["polarity"], strict=True)
        assert row["text"] == text
        assert tuple(row["sentence_start"]) == annotation.sentence_start
        assert [(text[a:b], POS_NAMES[pos], sign) for a, b, pos, sign in columns] == [
            (word.text, word.pos, word.polarity) for word in annotation.words
        ]


def test_bad_rows_are_listed_and_shift_nothing(rows, tmp_path):
    lines = [json.dumps(row) for row in rows]
    lines[3:3] = [
        "{broken",
        '{"stars": 1}',
        '{"text": "\\ud800 odd", "stars": 5, "review_id": "s"}',
    ]
    source = tmp_path / "in.json.gz"
    source.write_bytes(gzip.compress("\n".join([*lines, '{"text": "cut o']).encode()))
    result = prep(source, tmp_path / "corpus")
    assert (result.rows, result.rejected) == (401, 3)
    rejected = read_lines(tmp_path / "corpus" / "_rejected.jsonl")
    assert [(row["file"], row["line"]) for row in rejected] == [
        (str(source), n) for n in (4, 5, 404)
    ]
    assert [row["cause"] for row in rejected] == [
        "not valid JSON",
        "the text is missing",
        "the file ends in the middle of this row",
    ]
    ratings = {row["id"]: row["rating"] for row in corpus_rows(tmp_path / "corpus")}
    assert ratings == {"s": 5} | {row["review_id"]: row["stars"] for row in rows}


@pytest.mark.parametrize(
    ("good", "bad", "limit", "passes"),
    [
        *((5, 10, None, True), (5, 11, None, False), (209, 11, None, True), (0, 1, "100%", False)),
        *((5, 11, "11", True), (50, 1, "0", False), (30, 20, "40%", True), (30, 20, "0.3", False)),
    ],
)
def test_too_many_rejections_fail_the_run(build, tmp_path, good, bad, limit, passes):
    rows = many_reviews(good) + [{"text": "", "stars": 1}] * bad
    if passes:
        assert build(rows, max_rejected=limit).rejected == bad
        return
    with pytest.raises(
        SentilareError, match=rf"commonest cause, in {bad}, .*line {good + 1}: .*text"
    ):
        build(rows, max_rejected=limit)
    assert not (tmp_path / "corpus" / "_manifest.json").exists()


def test_an_unchanged_rerun_annotates_nothing(build, rows, tmp_path, monkeypatch):
    first, before = build(rows), files(tmp_path / "corpus")
    monkeypatch.delattr("sentilare.knowledge.annotator.Annotator.tag")
    again = build(rows, workers=2)
    assert (again.shards_built, again.shards_reused) == (0, first.shards_built)
    assert files(tmp_path / "corpus") == before


@pytest.mark.parametrize(
    ("place", "removed", "added"), [(400, 0, 9), (0, 0, 1), (170, 1, 1), (250, 1, 0)]
)
def test_a_rebuild_redoes_little_and_equals_a_fresh_build(
    build, rows, tmp_path, place, removed, added
):
    build(rows)
    rows[place : place + removed] = [
        {"review_id": n, "stars": 1, "text": "New."} for n in range(added)
    ]
    result = build(rows)
    assert 1 <= result.shards_built <= 2 < result.shards_reused
    build(rows, "fresh")
    assert files(tmp_path / "corpus") == files(tmp_path / "fresh")
    assert pyarrow.dataset.dataset(tmp_path / "corpus").count_rows() == len(rows)


def test_repeated_rows_and_whole_shards_are_all_kept(build, rows, tmp_path):
    repeated = rows * 2 + rows[:1] * 500
    build(repeated)
    assert any("-2." in shard.name for shard in Corpus(str(tmp_path / "corpus")).shards)
    assert [r["id"] for r in corpus_rows(tmp_path / "corpus")] == [r["review_id"] for r in repeated]
    assert pyarrow.dataset.dataset(tmp_path / "corpus").count_rows() == 1300
    assert inspect_corpus(str(tmp_path / "corpus")).repeats == 900


def test_other_settings_rebuild_and_the_corpus_carries_its_pack(build, rows, tmp_path, tiny_pack):
    build(rows)
    assert build(rows, attention="paper", knowledge=tiny_pack.folder).shards_reused == 0
    moved = shutil.copytree(tmp_path / "corpus", tmp_path / "moved")
    assert pyarrow.dataset.dataset(moved).count_rows() == 400
    assert Corpus(str(moved)).annotator().identity == tiny_pack.identity("paper")
    build(rows)
    assert not list((tmp_path / "corpus").rglob("*.faiss"))


def test_stale_shards_outlive_a_run_that_cannot_publish(build, rows, tmp_path, monkeypatch):
    build(rows)
    write = OutputFolder.write

    def refuse_the_manifest(self, name, *arguments, **keywords):
        if name == "_manifest.json":
            raise KeyboardInterrupt
        write(self, name, *arguments, **keywords)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(OutputFolder, "write", refuse_the_manifest)
        build(rows[::2])
    assert len(corpus_rows(tmp_path / "corpus")) == 400
    build(rows[:100])
    assert pyarrow.dataset.dataset(tmp_path / "corpus").count_rows() == 100


def test_files_that_prep_did_not_write_are_never_deleted(build, rows, tmp_path):
    build(rows)
    folder = tmp_path / "corpus"
    shard = next(folder.glob("*.parquet")).read_bytes()
    theirs = {"notes.txt": b"x", "copy.parquet": shard, "a" * 24 + ".parquet": shard, ".tmp-x": b""}
    for name, content in theirs.items():
        (folder / name).write_bytes(content)
    build(rows[:10])
    assert theirs.items() <= files(folder).items()
    (folder / "_manifest.json").write_text('{"mine": true}')
    with pytest.raises(SentilareError, match="Move it away"):
        build(rows)


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("damage", [lambda b: b[:-50], lambda b: b[:200] + b"????" + b[204:]])
def test_a_damaged_shard_is_found_and_redone(build, rows, tmp_path, damage, listed):
    build(rows)
    folder, before = tmp_path / "corpus", files(tmp_path / "corpus")
    shard = next(folder.glob("*.parquet"))
    shard.write_bytes(damage(shard.read_bytes()))
    with pytest.raises(SentilareError, match=f"{shard.name} is damaged"):
        inspect_corpus(str(folder))
    if not listed:
        (folder / "_manifest.json").unlink()
    assert build(rows).shards_built == 1
    assert files(folder) == before


def test_a_second_run_on_the_folder_is_refused(build, rows, tmp_path):
    folder = OutputFolder(str(tmp_path / "corpus"))
    with (
        folder.locked(),
        pytest.raises(SentilareError, match="Another run"),
    ):
        build(rows)
    assert build(rows).rows == 400


def test_inspect_counts(build, tmp_path):
    good, awful = {"text": "Very good food.", "stars": 5}, {"text": "Awful", "stars": None}
    build([good, good, awful, {"text": None}])
    found = inspect_corpus(str(tmp_path / "corpus"))
    assert (found.rows, found.repeats, found.rejected, found.words) == (3, 1, 1, 9)
    assert found.ratings == {"5": 2, "unrated": 1}
    assert (found.length["min"], found.length["max"], found.pos["other"]) == (1, 4, 2)
    assert found.polarity == {"negative": 3, "neutral": 2, "positive": 4}  # "food" is negative.


def test_s3_in_and_out(rows, s3_bucket, tmp_path):
    bucket = OutputFolder(s3_bucket)

    def build(rows):
        bucket.write("in.jsonl", write_lines(tmp_path / "in.jsonl", rows).read_bytes())
        return prep(f"{s3_bucket}/in.jsonl", f"{s3_bucket}/corpus", shard_rows=80)

    build(rows)
    out = OutputFolder(f"{s3_bucket}/corpus")
    with out.locked(), pytest.raises(SentilareError, match="Another run"):
        build(rows)
    dead = {"host": socket.gethostname(), "pid": os.getpid() + 2**22, "run": "killed"}
    with out.filesystem.open_output_stream(f"{out.path}/_sentilare.lock") as file:
        file.write(json.dumps(dead).encode())
    assert build(rows[:-1]).shards_built == 1
    assert [row["id"] for row in corpus_rows(out.location)] == [
        row["review_id"] for row in rows[:-1]
    ]
    assert pyarrow.dataset.dataset(out.path, filesystem=out.filesystem).count_rows() == 399


def test_a_corpus_keeps_its_annotator_until_told_otherwise(tmp_path):
    source, out = write_lines(tmp_path / "in.jsonl", [{"text": "Good.Bad<br>"}]), tmp_path / "out"

    def rebuilt(**settings):
        built = prep(source, out, **settings).shards_built
        return built, Corpus(str(out)).identity.version, len(corpus_rows(out)[0]["pos"])

    assert [rebuilt(annotator=1), rebuilt()] == [(1, 1, 4), (0, 1, 4)]
    (out / "_manifest.json").unlink()  # As after an interruption.
    assert rebuilt() == (0, 1, 4)
    assert [rebuilt(annotator=2), rebuilt()] == [(1, 2, 3), (0, 2, 3)]
    assert rebuilt(annotator=1) == (1, 1, 4)
