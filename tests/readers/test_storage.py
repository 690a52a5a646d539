import pyarrow.fs
import pytest

from sentilare.errors import SentilareError
from sentilare.readers.reviews import ReviewStream
from sentilare.storage import locate


def test_local_paths_become_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", "/home/someone")
    assert locate("a/../b/")[1] == str(tmp_path / "b")
    assert locate("~/reviews")[1] == "/home/someone/reviews"
    assert isinstance(locate(".")[0], pyarrow.fs.LocalFileSystem)


@pytest.mark.parametrize(("uri", "words"), [("ftp://x/y", "only local"), ("s3://", "bucket")])
def test_unusable_uris_are_refused(uri, words):
    with pytest.raises(SentilareError, match=words):
        locate(uri)


def test_s3_files_folders_and_globs(s3_bucket, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setattr(pyarrow.fs, "resolve_s3_region", pytest.fail)
    filesystem, folder = locate(f"{s3_bucket}/in/")
    assert filesystem.region == "eu-west-1"
    for name in ("b.jsonl.gz", "a.jsonl", "out/c.jsonl", "_SUCCESS"):
        with filesystem.open_output_stream(f"{folder}/{name}") as file:
            file.write(b'{"text": "%s"}\n' % name.encode())

    def texts(path, **options):
        return [review.text for review in ReviewStream([f"{s3_bucket}/{path}"], **options)]

    assert texts("in", exclude=f"{s3_bucket}/in/out") == ["a.jsonl", "b.jsonl.gz", "out/c.jsonl"]
    assert texts("in/**/*.jsonl") == ["a.jsonl", "out/c.jsonl"]
    assert texts("in/b.jsonl.gz") == ["b.jsonl.gz"]
    with pytest.raises(SentilareError, match="no such file"):
        texts("absent.csv")
