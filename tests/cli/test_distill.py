import pyarrow.dataset
import pytest

import sentilare
import toy_tasks
from support import write_lines


@pytest.fixture
def reviews(tmp_path):
    texts = [row["text"].capitalize() for row in toy_tasks.rows("mentions", 600, seed=5)]
    rows = [{"text": " ".join(texts[n : n + 2])} for n in range(0, 600, 2)]
    return write_lines(tmp_path / "reviews.jsonl", [*rows, {"text": ""}])


def test_a_student_learns_from_the_teacher_alone_and_both_halves_resume(
    lines, reviews, joint, tiny_bert, tmp_path
):
    test = write_lines(tmp_path / "test.jsonl", toy_tasks.rows("mentions", 60, seed=9))
    arguments = ("distill", reviews, "--teacher", joint, "--base", tiny_bert, "--test", test)
    arguments += ("--out", tmp_path / "m", "--learning-rate", 3e-3, "--epochs", 8, "--json")
    (first,) = lines(*arguments)
    assert first["reviews"] == 301 and first["test"]["joint_f1"] > 0.7
    assert len(first["dev"]["tasks"]) == 5

    labels = tmp_path / "m" / "work" / "labels"
    row = pyarrow.dataset.dataset(labels).head(1).to_pylist()[0]
    (answer,) = sentilare.load(joint).predict([row["text"]])
    assert row["label"] == pytest.approx(answer.probabilities, abs=1e-4)

    next(labels.glob("*.parquet")).unlink()
    (again,) = lines(*arguments)
    assert (again["shards_built"], again["resumed_from_step"]) == (1, first["steps"])


def test_mistakes_show_before_any_labelling(cli, reviews, joint, pretrained, tmp_path):
    bad = write_lines(tmp_path / "bad.jsonl", [{"text": "a", "aspects": [{"term": "b"}]}])
    for flags, message in (
        (("--teacher", pretrained), "finetune --task joint"),
        (("--teacher", joint, "--labels", bad), "bad.jsonl, line 1"),
        (("--teacher", joint, "--base", tmp_path / "none"), "none"),
    ):
        _, err, status = cli("distill", reviews, "--out", tmp_path / "m", *flags)
        assert status == 1 and message in err and not (tmp_path / "m").exists()


@pytest.mark.parametrize("name", ["config.json", "work/revised.jsonl", "work/labels"])
def test_a_users_file_in_the_way_is_refused_before_any_labelling(
    cli, reviews, joint, tiny_bert, tmp_path, name
):
    (mine := tmp_path / "m" / name).parent.mkdir(parents=True)
    mine.write_text("mine")
    flags = ("--teacher", joint, "--base", tiny_bert, "--revise", "--out", tmp_path / "m")
    _, err, status = cli("distill", reviews, *flags)
    assert status == 1 and f"{name} is in the way" in err
    assert [path for path in (tmp_path / "m").rglob("*") if path.is_file()] == [mine]
    assert mine.read_text() == "mine"


def test_ranks_hand_back_a_typed_result_or_their_error(reviews, joint, tiny_bert, tmp_path):
    keywords = {"teacher": joint, "base": tiny_bert, "out": tmp_path / "m", "ranks": 2}
    result = sentilare.distill(reviews, max_steps=2, **keywords)
    assert (result.reviews, result.student.steps, result.to_dict()["steps"]) == (301, 2, 2)
    with pytest.raises(sentilare.SentilareError, match="steps was 2, and is now 3"):
        sentilare.distill(reviews, max_steps=3, **keywords)
