import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sentilare.cache import Entry, size_limit
from sentilare.errors import SentilareError


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """With room for three entries."""
    monkeypatch.setenv("SENTILARE_CACHE", str(tmp_path))
    monkeypatch.setenv("SENTILARE_CACHE_LIMIT", "3.5KB")
    return tmp_path


def fill(folder):
    folder.mkdir()
    (folder / "data").write_bytes(bytes(1000))


def use(letter, long_ago=0):
    with Entry("packs", letter * 24, fill) as path:
        assert len((path / "data").read_bytes()) == 1000
    if long_ago:
        os.utime(path, (long_ago, long_ago))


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
