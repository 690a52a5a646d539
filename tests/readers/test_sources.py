import bz2
import gzip
import io
import json
import lzma
import sys
import tarfile
import zipfile
from types import SimpleNamespace

import pyarrow
import pyarrow.parquet
import pytest

from sentilare.errors import SentilareError
from sentilare.readers.reviews import ReviewStream
from support import prep


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def tar_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def parquet_of(rows):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), buffer)
    return buffer.getvalue()


def texts(*inputs, **options):
    return [review.text for review in ReviewStream(inputs, **options)]


ROWS = [{"stars": 1 + i % 5, "text": f"Visit number {i * 7919}."} for i in range(400)]
PLAIN = lines(*ROWS)
TABLE = ("stars,text\r\n" + "".join(f"{row['stars']},{row['text']}\r\n" for row in ROWS)).encode()


def packed(kind, content):
    return {
        f"{kind} in gzip": gzip.compress(content),
        f"{kind} in zstd": pyarrow.compress(content, "zstd", asbytes=True),
        f"{kind} in bzip2": bz2.compress(content),
        f"{kind} in xz": lzma.compress(content),
        f"{kind} in zip": zip_of({f"a/r.{kind}": content, f"__MACOSX/a/._r.{kind}": b"\0"}),
        f"{kind} in tar": tar_of({f"./r.{kind}": content}),
        f"{kind} in tar.gz": gzip.compress(tar_of({f"r.{kind}": content})),
    }


PACKED = {
    **packed("json", PLAIN),
    **packed("csv", TABLE),
    "parquet": parquet_of(ROWS),
    "parquet in tar": tar_of({"r.parquet": parquet_of(ROWS)}),
}
YELP = {
    "Dataset_User_Agreement.pdf": b"%PDF-1.4\n\xe2\xe3\xcf\xd3\n",
    "yelp_academic_dataset_business.json": lines({"name": "Inn", "stars": 4, "review_count": 9}),
    "yelp_academic_dataset_checkin.json": lines({"business_id": "b", "date": "2020"}),
    "yelp_academic_dataset_review.json": lines({"review_id": "r", "stars": 2, "text": "Damp."}),
    "yelp_academic_dataset_tip.json": lines({"text": "Park behind.", "compliment_count": 0}),
    "yelp_academic_dataset_user.json": lines({"name": "Al", "average_stars": 3.5}),
}


@pytest.mark.parametrize("form", PACKED)
def test_packing_is_told_by_content_in_files_and_pipes(write, monkeypatch, form):
    expected = [(row["text"], row["stars"]) for row in ROWS]
    stream = ReviewStream([write("download", PACKED[form])])
    assert [(review.text, review.rating) for review in stream] == expected
    assert (stream.fraction_read, stream.notes) == (1, [])
    pipe = io.BytesIO(PACKED[form])
    pipe.seekable = lambda: False
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=pipe))
    assert texts("-") == [text for text, _ in expected]


@pytest.mark.parametrize("form", PACKED)
def test_a_truncated_file_is_an_error(write, form):
    path = write("download", PACKED[form][: len(PACKED[form]) // 3])
    with pytest.raises(SentilareError, match=r"download.*truncated or damaged"):
        texts(path)


def test_a_tar_cut_between_members_is_an_error(write):
    whole = tar_of({"a.json": lines(ROWS[0]), "b.json": lines(ROWS[1])})
    with pytest.raises(SentilareError, match="truncated"):
        texts(write("cut.tar", whole[:1024]))


@pytest.mark.parametrize("form", ["folder", "tar", "zip"])
def test_only_the_reviews_of_yelps_download_are_read(write, tmp_path, form):
    if form == "folder":
        for name, content in YELP.items():
            write(name, content)
    else:
        packed = gzip.compress(tar_of(YELP))
        write("yelp", zip_of({"Yelp JSON/yelp_dataset.tar": packed}) if form == "zip" else packed)
    stream = ReviewStream([str(tmp_path)])
    assert [(review.id, review.text, review.rating) for review in stream] == [("r", "Damp.", 2)]
    assert len(stream.notes) == 5
    assert "tip.json: holds Yelp's tips" in stream.notes[3]


def test_folders_and_globs_are_sorted_and_leave_out_what_is_hidden(write, tmp_path):
    for name in ("b.txt", "a/z.txt", "a/.h.txt", "_tmp/x.txt", "out/y.txt", "c [1].txt"):
        write(name, name)
    write("README.txt", "About these files")
    assert texts(str(tmp_path), exclude=str(tmp_path / "out")) == [
        *("a/z.txt", "b.txt", "c [1].txt", "out/y.txt")
    ]
    assert texts(f"{tmp_path}/*/*.txt", f"{tmp_path}/b.*") == ["a/z.txt", "out/y.txt", "b.txt"]
    assert texts(f"{tmp_path}/c [1].txt") == ["c [1].txt"]


def test_a_corpus_under_an_input_folder_is_not_read_again(write, tmp_path, caplog):
    prep(write("reviews.jsonl", lines(*ROWS[:3])), tmp_path / "corpus")
    assert len(texts(str(tmp_path))) == len(texts(str(tmp_path / "corpus"))) == 3
    assert f"skipped sentilare's own output: {tmp_path}/corpus/" in caplog.text


def test_a_path_may_lead_into_an_archive(write):
    path = write("data.tar", tar_of({"set/train.txt": b"One", "set/test.txt": b"Two"}))
    assert texts(f"{path}/test.txt") == ["Two"]
    with pytest.raises(SentilareError, match="no file or folder named dev"):
        texts(f"{path}/dev")


@pytest.mark.parametrize(
    ("name", "words"), [("no.csv", "no such file"), ("*.csv", "no file matches"), ("", "no files")]
)
def test_a_missing_input_fails_before_any_reading(tmp_path, name, words):
    with pytest.raises(SentilareError, match=words):
        ReviewStream([f"{tmp_path}/{name}"])


def test_an_archive_with_no_reviews_says_why(write):
    with pytest.raises(SentilareError, match=r"(?s)nothing to read.*'blurb'.*--text-field"):
        texts(write("a.zip", zip_of({"r.csv": "stars,blurb\n5,Fine\n"})))


def test_an_empty_archive_is_an_error(write):
    with pytest.raises(SentilareError, match="nothing to read"):
        texts(write("a.zip", zip_of({})))


def test_a_damaged_workbook_is_refused(write):
    with pytest.raises(SentilareError, match="save it as"):
        texts(write("r.xlsx", zip_of({"xl/workbook.xml": "<workbook/>"})))


def test_progress_follows_the_bytes(write):
    stream = ReviewStream([write("a.json", PLAIN * 30), write("b.json", PLAIN * 30)])
    shares = [stream.fraction_read for _ in stream]
    assert shares == sorted(shares)
    assert shares[len(shares) // 4] == pytest.approx(0.25, abs=0.08)
