"""The owner of output folders: a user's files survive, and our own are never read as reviews."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sentilare.errors import SentilareError
from sentilare.readers.files import find_files
from sentilare.stored import listing
from sentilare.stored.listing import LIST, Place
from sentilare.stored.output import OwnedFolder, claim, discard, new_folder
from support import corpus_rows, many_reviews, prep, pretrain, write_lines

STORED = Path(__file__).parent / "stored"
MENTIONS = b"row,id,date,rating,group,theme,term\n1,a,,5,,Tea,tea\n"


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != LIST)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def found(*inputs, out=None):
    return [Path(file.name).name for file in find_files(list(map(str, inputs)), out and str(out))]


def killed_in(code, folder):
    """Run `code` within a claim on `folder`, in a process that then dies without cleaning up."""
    script = (
        "import os, sys; from sentilare.stored.output import claim\n"
        f"with claim(sys.argv[1]) as folder:\n  {code}; os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, folder], check=False).returncode == 9


@pytest.mark.parametrize(
    ("theirs", "name"),
    [("a.csv", "a.csv"), ("a.csv/x", "a.csv"), ("logs", "logs/a.csv"), ("work", "work/")],
)
def test_a_users_file_in_the_way_is_refused_and_nothing_is_left(tmp_path, theirs, name):
    put(tmp_path, {theirs: b"mine"})
    with pytest.raises(SentilareError, match="is in the way"), claim(tmp_path, [name]):
        pass
    assert os.listdir(tmp_path) == [theirs.partition("/")[0]]  # noqa: PTH208
    assert contents(tmp_path) == {theirs: b"mine"}


def test_an_input_is_neither_replaced_nor_removed_under_any_spelling(tmp_path):
    out, link = tmp_path / "out", tmp_path / "link.csv"
    with claim(out) as folder:
        folder.write("mentions.csv", MENTIONS)
    link.symlink_to(out / "mentions.csv")
    with (
        pytest.raises(SentilareError, match="is an input"),
        claim(out, ["mentions.csv"], inputs=[link]),
    ):
        pass
    with pytest.raises(SentilareError, match="would be replaced"):
        found(link, out=out)
    discard(out, inputs=[link])
    assert found(link, out=tmp_path) == ["link.csv"]


def test_removing_a_stage_leaves_a_users_files_in_it_and_beside_it(tmp_path):
    with claim(tmp_path) as folder:
        for name in ("work/corpus-1234abcd", "work/spliced-00000000", "work/kept-00000000"):
            with claim(folder.subfolder(name)) as stage:
                stage.write("logs/ours", b"ours")
    theirs = {"work/backup-20260101/a": b"1", "work/corpus-1234abcd/logs/notes.txt": b"2"}
    put(tmp_path, theirs)
    with claim(tmp_path) as folder:
        folder.remove("work", keep=["work/kept-00000000"])
    assert contents(tmp_path) == theirs | {"work/kept-00000000/logs/ours": b"ours"}
    assert not (tmp_path / "work/spliced-00000000").exists()


def test_links_and_names_that_lead_out_are_never_followed(tmp_path):
    out, outside = tmp_path / "out", tmp_path / "outside"
    put(outside, theirs := {"a": b"ours", ".tmp-x/b": b"mine"})
    with claim(out) as folder:
        folder.write("logs/a", b"ours")
        folder.write("a", b"ours")
    shutil.rmtree(out / "logs")
    (out / "logs").symlink_to(outside)
    (out / "a").unlink()
    (out / "a").symlink_to(outside / "a")
    with (out / LIST).open("a") as file:
        for name in ("../outside/a", str(outside / "a"), "../outside/.tmp-x", "logs/.tmp-x", "."):
            print(
                json.dumps({"name": name, "kind": "scratch" if ".tmp" in name else "file"}),
                file=file,
            )
    with claim(out) as folder:
        for name in ("a", "logs/a"):
            with pytest.raises(SentilareError, match="is in the way"):
                folder.write(name, b"new")
        folder.remove()
    assert contents(outside) == theirs
    assert (out / "a").is_symlink() and (out / "logs").is_symlink()


STEPS = st.tuples(
    st.sampled_from(["write", "in place", "remove", "user writes", "user deletes"]),
    st.sampled_from(["a.csv", "a-edited-1.csv", "logs/b"]),
)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.lists(STEPS, max_size=10))
def test_whatever_the_order_of_events_no_users_file_is_lost(steps):
    with tempfile.TemporaryDirectory() as scratch:
        out, theirs = Path(scratch), set()
        for number, (action, name) in enumerate(steps):
            content, before = f"{action} {number}".encode(), contents(out).get(name)
            if action.startswith("user"):
                theirs.discard(before)
                (out / name).unlink(missing_ok=True)
                if action == "user writes":
                    put(out, {name: content})
                    theirs.add(content)
                continue
            try:
                with claim(out) as folder:
                    if action == "write":
                        folder.write(name, content)
                    elif action == "in place":
                        folder.in_place(name).write_bytes(content)
                    else:
                        folder.remove(name)
            except SentilareError:
                assert before in theirs
            else:
                left = before if before in theirs else None
                assert contents(out).get(name) == (left if action == "remove" else content)
            assert theirs <= set(contents(out).values())


def test_a_kill_leaves_every_file_listed_and_the_next_run_clears_its_scratch(tmp_path):
    killed_in(
        "folder.write('a', b'1'); folder.write('a', b'2'); folder.in_place('b').write_text('3'); "
        "staging = folder.staging(); (staging.__enter__() / 'c').write_text('4')",
        tmp_path,
    )
    with (tmp_path / LIST).open("a") as file:
        file.write('{"name":"cut sho')
    with claim(tmp_path, ["a", "b"]) as folder:
        assert folder.listed() == ["a", "b"]
        folder.remove()
    assert not any(tmp_path.iterdir())


def test_in_s3_each_file_is_listed_at_once_without_rewriting_the_list(s3_bucket, monkeypatch):
    monkeypatch.setattr(listing, "_MOST_WAITING", 3)
    place, names, lists = Place(f"{s3_bucket}/out"), [f"shard-{n}" for n in range(6)], set()
    with claim(place.location) as folder:
        for count, name in enumerate(names, 1):
            folder.write(name, b"ours", editable=False)
            assert OwnedFolder(place.location).listed() == names[:count]
            lists.add(place.read(LIST))
        folder.write("report.html", b"ours")
    assert len(lists) == 2
    for name in ("report.html", "notes"):
        with place.filesystem.open_output_stream(f"{place.path}/{name}") as file:
            file.write(b"mine")
    with claim(place.location) as folder:
        folder.write("report.html", b"new")
        with pytest.raises(SentilareError, match="notes is in the way"):
            folder.write("notes", b"new")
        folder.remove()
    assert place.names() == [LIST, "notes", "report-edited-1.html"]


def test_a_second_run_is_refused_until_the_first_ends(tmp_path):
    with (
        claim(tmp_path),
        pytest.raises(SentilareError, match="Another run"),
        OwnedFolder(tmp_path).locked(),
    ):
        pass
    with OwnedFolder(tmp_path).locked():
        pass


def test_reading_passes_over_our_files_and_edited_copies_but_not_a_users(tmp_path):
    out = tmp_path / "a"
    with claim(out) as folder:
        for name in ("mentions.csv", "aspects.csv", "work/rated.jsonl"):
            folder.write(name, MENTIONS)
    with new_folder(tmp_path / "export") as stage:
        (stage / "vocab.txt").write_text("tea")
    with pytest.raises(SentilareError, match="only sentilare's own output"):
        found(tmp_path)
    resaved = b"\xef\xbb\xbf" + MENTIONS.replace(b",", b";") + b"my note\n"
    put(out, {"reviews.csv": b"text\nGood", "aspects.csv": b"text\nBad", "mentions.csv": resaved})
    for given_input in (tmp_path, out, tmp_path / "**" / "*.*"):
        assert found(given_input) == found(given_input, out=out) == ["aspects.csv", "reviews.csv"]
    assert found(out / "mentions.csv", out / "work") == ["mentions.csv"]
    with claim(out) as folder:
        folder.write("mentions.csv", MENTIONS)
        folder.write("aspects.csv", MENTIONS)
    assert found(out) == ["aspects-edited-1.csv", "reviews.csv"]


def test_prep_into_its_own_input_folder_reads_each_review_once(tmp_path):
    write_lines(tmp_path / "reviews.jsonl", many_reviews(12))
    for _ in range(2):
        assert prep(tmp_path, tmp_path).rows == len(corpus_rows(tmp_path)) == 12
    assert found(tmp_path) == ["reviews.jsonl"]


@pytest.mark.parametrize("name", ["_rejected.jsonl", "_manifest.json", "_checksums.json"])
def test_prep_refuses_a_users_file_with_an_underscore(tmp_path, name):
    put(tmp_path / "out", {name: b"{}"})
    with pytest.raises(SentilareError, match=f"{name} is in the way"):
        prep(write_lines(tmp_path / "reviews.jsonl", many_reviews(3)), tmp_path / "out")
    assert contents(tmp_path / "out") == {name: b"{}"}


@pytest.mark.parametrize("version", ["version-1", "version-2"])
def test_all_that_earlier_releases_wrote_is_known_and_nothing_beside_it(tmp_path, version):
    shutil.copytree(STORED / version, tmp_path / "old", ignore=shutil.ignore_patterns("backbone"))
    for parent in (tmp_path / "old", tmp_path / "old/commands"):
        for path in filter(Path.is_file, list(parent.iterdir())):  # The fixtures' own inputs.
            path.unlink()
    folders = [path for path in tmp_path.rglob("*") if path.is_dir()]
    theirs = {f"{path.relative_to(tmp_path)}/reviews-20260101.jsonl": b"mine" for path in folders}
    put(tmp_path, theirs)
    assert found(tmp_path) == ["reviews-20260101.jsonl"] * len(folders)
    for path in folders:
        discard(path)
    assert contents(tmp_path) == theirs


def test_an_old_reports_edited_files_are_kept_and_the_rest_replaced(tmp_path):
    out = shutil.copytree(STORED / "version-2/commands/analysis", tmp_path / "out")
    for path in out.iterdir():
        os.utime(path, (1000, 1000))
    with (out / "mentions.csv").open("a") as file:
        file.write("my note\n")
    themes = json.loads((out / "themes.json").read_text())
    (out / "themes.json").write_text(json.dumps(themes | {"themes": [{"name": "Mine"}]}))
    names = ["report.html", "findings.json", "themes.json", "mentions.csv", "aspects.csv"]
    with claim(out, [*names, "vectors.sqlite", "results/"]) as folder:
        for name in names:
            folder.write(name, b"new")
    edited = sorted(path.name for path in out.glob("*-edited-*"))
    assert edited == ["mentions-edited-1.csv", "themes-edited-1.json"]


@pytest.mark.parametrize(
    "name",
    [
        *("config.json", "tokenizer.json", "sentilare.json", "logs/metrics.jsonl"),
        *("checkpoints/run.json", "checkpoints/step-000000002/weights.safetensors"),
    ],
)
def test_even_a_restart_refuses_a_users_file(corpus, tiny_bert, tmp_path, name):
    put(tmp_path, {name: b"{}"})
    with pytest.raises(SentilareError, match=f"{name} is in the way"):
        pretrain(corpus, tiny_bert, tmp_path, restart=True)
    assert contents(tmp_path) == {name: b"{}"}


def test_a_restart_keeps_a_users_files_among_the_runs(corpus, tiny_bert, tmp_path):
    pretrain(corpus, tiny_bert, tmp_path, max_steps=2)
    names = ("checkpoints/step-old/a", "checkpoints/.tmp-a/b", "checkpoints/step-000000002/notes")
    theirs = dict.fromkeys((*names, "logs/notes", "logs/tensorboard/notes"), b"mine")
    put(tmp_path, theirs | {"config.json": b"edited"})
    assert pretrain(corpus, tiny_bert, tmp_path, max_steps=2, restart=True).resumed_from_step == 0
    assert (theirs | {"config-edited-1.json": b"edited"}).items() <= contents(tmp_path).items()
    assert pretrain(corpus, tiny_bert, tmp_path, max_steps=2).resumed_from_step == 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_termination_deletes_scratch_files_even_if_it_is_repeated(tmp_path, number):
    script = f"""
import signal, tempfile
from sentilare.files import unwind_on_termination
signal.signal({int(number)}, signal.SIG_DFL)
with unwind_on_termination(), tempfile.TemporaryDirectory(dir={str(tmp_path)!r}):
    try:
        signal.raise_signal({int(number)})
    finally:
        signal.raise_signal({int(number)})
        print("cleaned up")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (128 + number, b"cleaned up\n", b"")
    assert not any(tmp_path.iterdir())
