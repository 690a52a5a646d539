import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sentilare import cache
from sentilare.cache import Entry, size_limit
from sentilare.errors import SentilareError


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """With room for three entries."""
    monkeypatch.setenv("SENTILARE_CACHE", str(tmp_path))
    monkeypatch.setenv("SENTILARE_CACHE_LIMIT", "3.7KB")
    return tmp_path


def fill(folder):
    folder.mkdir()
    (folder / "data").write_bytes(bytes(1000))


def use(letter, long_ago=0):
    with Entry("packs", letter * 24, fill) as path:
        assert len((path / "data").read_bytes()) == 1000
    if long_ago:
        os.utime(path.with_suffix(".seal"), (long_ago, long_ago))


def present(root):
    return "".join(sorted(path.name[0] for path in (root / "packs").iterdir() if path.is_dir()))


def test_the_least_recently_used_goes_first(root):
    for time, letter in enumerate("abc", 1):
        use(letter, time)
    use("a")
    assert present(root) == "abc"
    use("d")
    assert present(root) == "acd"
    assert not list(root.glob("packs/b*")) and not list(root.glob("in-use/*"))


def test_an_entry_in_use_stays_even_past_the_limit(root, monkeypatch):
    monkeypatch.setenv("SENTILARE_CACHE_LIMIT", "0")
    held = Entry("packs", "a" * 24, fill)
    use("a")  # One holder's end does not free it from the other.
    use("b")
    assert present(root) == "ab"
    del held
    use("c")
    assert present(root) == "c"


def test_another_process_holds_an_entry_until_it_is_killed(root, monkeypatch):
    use("a")
    monkeypatch.setenv("SENTILARE_CACHE_LIMIT", "0")
    code = (
        "from sentilare.cache import Entry; print(Entry('packs', 'a' * 24, None).keep()); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", code], **pipes) as other:
        assert other.stdout.readline()
        use("b")
        assert present(root) == "ab"
        other.kill()
    use("b")
    assert present(root) == "b"


def test_leftovers_go_first_and_strangers_never(root):
    use("a", 1)
    leftover = root / "packs" / f".tmp-01234567-{'b' * 24}"
    strangers = [root / "packs" / "mine", root / "corpus" / f"{'c' * 24}.parquet", root / "notes"]
    for path in (leftover, *strangers):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(bytes(2000))
    use("d")
    assert not leftover.exists() and all(path.exists() for path in strangers)
    assert present(root) == "ad"


def test_threads_that_evict_each_other_never_lose_what_they_use(root, monkeypatch):
    monkeypatch.setenv("SENTILARE_CACHE_LIMIT", "0")
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(use, "abcab" * 8))  # Each use checks its entry's content.
    use("d")
    assert present(root) == "d", "no thread has left its hold behind"


@pytest.mark.parametrize(("text", "size"), [("", 20e9), ("1.5 gb", 1.5e9), ("500M", 5e8), ("7", 7)])
def test_limits(text, size, monkeypatch):
    monkeypatch.setenv("SENTILARE_CACHE_LIMIT", text)
    assert size_limit() == size


@pytest.mark.parametrize("text", ["lots", "-1", "1,5GB"])
def test_a_bad_limit_is_named(text, monkeypatch):
    monkeypatch.setenv("SENTILARE_CACHE_LIMIT", text)
    with pytest.raises(SentilareError, match="SENTILARE_CACHE_LIMIT"):
        use("a")


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("is_folder", [False, True])
@pytest.mark.parametrize("damage", [b"", bytes(999), b"\1" + bytes(999), None, "no seal"])
def test_a_damaged_entry_is_made_again(damage, is_folder, is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr(cache, "_ALWAYS_HASHED_BYTES", 10)
    made = []

    def make(path):
        made.append(fill(path) if is_folder else path.write_bytes(bytes(1000)))

    for _ in range(2):
        path = Entry("packs", "a" * 24, make).path
    file = path / "data" if is_folder else path
    if damage == "no seal":
        path.with_suffix(".seal").write_text("[")
    elif damage is None:
        file.unlink()
    else:
        file.write_bytes(damage)
        os.utime(file, (1, 1))  # A clock may not have moved on since the file was made.
    Entry("packs", "a" * 24, make)
    assert (len(made), file.read_bytes()) == (2, bytes(1000))


def test_an_entry_may_grow_under_its_lock_and_is_checked_afterwards():
    entry = Entry("tokens-1", "a" * 24, Path.mkdir)
    with entry.lock():
        (entry.path / "codes").write_text("grown")
    assert (Entry("tokens-1", "a" * 24, None).path / "codes").read_text() == "grown"
    (entry.path / "codes").write_text("gro")
    assert not any(Entry("tokens-1", "a" * 24, Path.mkdir).path.iterdir())


def test_an_entry_whose_grower_was_killed_is_kept():
    code = """
import os, pathlib
from sentilare.cache import Entry
entry = Entry("tokens-1", "a" * 24, pathlib.Path.mkdir)
with entry.lock():
    (entry.path / "codes").write_text("one round")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 9
    assert (Entry("tokens-1", "a" * 24, None).path / "codes").read_text() == "one round"


@pytest.mark.parametrize("is_taken", [False, True])
def test_without_a_home_the_caches_are_private_and_temporary(root, is_taken, monkeypatch):
    for name in ("SENTILARE_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", os.devnull)
    monkeypatch.setattr(tempfile, "tempdir", str(root))
    if is_taken:
        (root / f"sentilare-cache-{os.getuid()}").symlink_to(root)
    use("a")
    private = cache.cache_root().parent
    assert private.parent == root and private.lstat().st_mode & 0o777 == 0o700
    assert present(cache.cache_root()) == "a"
    with cache.writable_caches():
        assert os.environ["XDG_CACHE_HOME"] == str(private)
    assert "XDG_CACHE_HOME" not in os.environ


def test_a_chosen_cache_that_cannot_be_written_is_named(monkeypatch):
    monkeypatch.setenv("SENTILARE_CACHE", f"{os.devnull}/cache")
    with pytest.raises(SentilareError, match="Set SENTILARE_CACHE"):
        use("a")
