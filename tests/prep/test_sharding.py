from hypothesis import given
from hypothesis import strategies as st

from sentilare.records import Review
from sentilare_prep.shards.cutting import cut_shards


def reviews(numbers):
    return [Review(str(number), f"text {number}", 1.0) for number in numbers]


def names(rows, mean=20, settings=""):
    return [shard.name for shard in cut_shards(rows, mean, settings)]


@given(st.lists(st.integers(0, 5) | st.integers(), max_size=300), st.integers(1, 30))
def test_every_row_is_kept_in_order_under_a_name_of_its_own(numbers, mean):
    shards = list(cut_shards(reviews(numbers), mean, ""))
    assert [row for shard in shards for row in shard.rows] == reviews(numbers)
    assert len({shard.name for shard in shards}) == len(shards)
    assert all(1 <= len(shard.rows) <= 4 * mean for shard in shards)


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
