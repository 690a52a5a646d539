from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from sentilare.batching import chunks
from sentilare.records import Review
from sentilare_prep.shards import cutting
from sentilare_prep.shards.cutting import Batch, cut_shards


def reviews(numbers):
    return [Review(str(number), f"text {number}", 1.0) for number in numbers]


def names(rows, mean=20, settings=""):
    return [shard.name for shard in cut_shards([Batch.of(rows)], mean, settings)]


@given(st.lists(st.integers(0, 5) | st.integers(), max_size=300), st.integers(1, 30))
def test_every_row_is_kept_in_order_under_a_name_of_its_own(numbers, mean):
    shards = list(cut_shards(map(Batch.of, chunks(reviews(numbers), 7)), mean, ""))
    assert [row for shard in shards for row in shard.rows()] == reviews(numbers)
    assert len({shard.name for shard in shards}) == len(shards)
    assert all(1 <= len(shard.rows()) == shard.size <= 4 * mean for shard in shards)


@given(st.integers(0, 10**6), st.integers(0, 599), st.sampled_from([(0, 1), (1, 1), (1, 0)]))
def test_one_change_anywhere_disturbs_only_its_neighbours(first, place, change):
    removed, added = change
    rows = reviews(range(first, first + 600))
    changed = rows[:place] + reviews([-1] * added) + rows[place + removed :]
    assert 1 <= len(set(names(changed)) - set(names(rows))) <= 3


@given(st.integers(0, 10**6))
def test_appending_keeps_all_but_the_last_shard(first):
    before = names(reviews(range(first, first + 300)))
    assert names(reviews(range(first, first + 400)))[: len(before) - 1] == before[:-1]


def test_the_mean_size_is_as_asked():
    assert 90 <= 20_000 / len(names(reviews(range(20_000)), 100)) <= 110


def test_ids_ratings_and_settings_are_part_of_a_name():
    row = Review("a", "text", 1.0)
    others = [Review("b", "text", 1.0), Review("a", "text", None), Review("a", "text.", 1.0)]
    assert len({*names([row]), *names([row], settings="x"), *(names([o])[0] for o in others)}) == 5


def stored_cuts(rows, mean, most_characters):
    """Where stored corpora are cut, found row by row. Other cuts would redo their shards."""
    prints, reach = [cutting._fingerprint(row) for row in rows], mean // 2
    start, sizes = 0, []
    for last in range(len(rows)):
        middle = last - reach
        around = prints[max(0, middle - reach) : last + 1]
        characters = sum(len(row.text) for row in rows[start : last + 1])
        if middle >= start and sum(one >= prints[middle] for one in around) == 1:
            sizes.append(middle + 1 - start)
        elif last + 1 - start >= 4 * mean or characters >= most_characters:
            sizes.append(last + 1 - start)
        start = sum(sizes)
    return sizes + [len(rows) - start] * (start < len(rows))


@settings(max_examples=300)
@given(
    st.lists(st.integers(0, 3) | st.integers(0, 10**40), min_size=20, max_size=200),
    st.integers(1, 12),
    st.sampled_from([30, 100, 10**6]),
    st.integers(1, 50),
)
def test_cuts_are_those_of_stored_corpora_however_rows_arrive(numbers, mean, most, batch):
    rows = reviews(numbers)
    with patch.object(cutting, "_MAX_CHARACTERS", most):
        shards = list(cut_shards(map(Batch.of, chunks(rows, batch)), mean, ""))
    assert [shard.size for shard in shards] == stored_cuts(rows, mean, most)
