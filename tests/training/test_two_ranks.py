"""Two real CPU ranks, through the real `deepspeed` launcher."""

import json
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import torch

import sentilare
import toy_tasks
from sentilare.readers.options import LabelOptions
from sentilare.stored.folder import ModelSource
from sentilare.stored.loading import load_pretraining_model
from sentilare_eval.evaluation import evaluate
from support import (
    ROOT,
    environment,
    finetune,
    largest_difference,
    launcher,
    pretrain,
    read_lines,
    run,
    wait_for,
    write_lines,
)

NAMED = ("zero1-fp16", "zero2-fp16", "zero3-fp16", "zero2-bf16", "zero2-offload", "cpu-bf16")
RESUMED = ("zero3-fp16", "zero2-offload", "spliced", "spliced-anchored", "over")
# Adam would blow rounding noise up to whole steps where a gradient is zero, as for a key's bias.
STEADY = {"optimizer": {"type": "AdamW", "params": {"eps": 1e-4}}}
OVERFLOWING = {"enabled": True, "initial_scale_power": 22, "hysteresis": 1}
HALF = {
    "sentiment": "albert",
    "aspect-extraction": "roberta",
    "category-detection": "modernbert",
    "pair-regression": "roberta",
    "multiple-choice": "roberta",
    "joint": "roberta",
}
LONG = {"max_steps": 150, "save_every": 4, "log_every": 1}


def needs(*names):
    """Says which of the plan's runs a test reads. A `{name}` is one of the test's parameters."""

    def declare(test):
        test.needs = names
        return test

    return declare


def needed_by(items):
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        yield from (name.format(**parameters) for name in getattr(item.function, "needs", ()))


def variables():
    return environment(
        PYTHONPATH=str(ROOT / "tests"), DS_ACCELERATOR="cpu", CUDA_VISIBLE_DEVICES=""
    )


def launch(folder, runs):
    """Only the last run may be one that is killed."""
    (folder / "runs.json").write_text(json.dumps(runs, default=str))
    script = Path(__file__).with_name("ranks_script.py")
    done = run(*launcher(script), folder / "runs.json", env=variables(), check=False, timeout=1800)
    last, log = runs[-1], done.stdout[-1500:] + done.stderr[-6000:]
    if last.get("kill_saving") or last.get("kill_at"):
        assert done.returncode and steps_saved(Path(last["out"])), log
    else:
        assert not done.returncode, log


def result(folder):
    return json.loads((folder / "result.json").read_text())


def steps_saved(folder):
    return sorted(int(path.name[5:]) for path in folder.glob("checkpoints/step-*"))


@pytest.fixture(scope="module")
def runs(request, tmp_path_factory, corpus, tiny):
    """One launch, of only those runs that the selected tests need."""
    needed = set(needed_by(request.session.items))
    folder = tmp_path_factory.mktemp("ranks")
    for stage in range(4):
        (folder / f"{stage}.json").write_text(
            json.dumps({**STEADY, "zero_optimization": {"stage": stage}})
        )
    (folder / "over.json").write_text(
        json.dumps({"fp16": OVERFLOWING, "zero_optimization": {"stage": 2}})
    )
    train = write_lines(folder / "train.jsonl", toy_tasks.rows("sentiment", 49))
    dev = write_lines(folder / "dev.jsonl", toy_tasks.rows("sentiment", 901, seed=1))
    aspects = write_lines(
        folder / "aspects.jsonl", toy_tasks.with_opinions(toy_tasks.rows("aspects", 40))
    )

    def pre(out, **settings):
        return {
            "kind": "pretrain",
            "data": corpus,
            "base": tiny("bert"),
            "out": folder / out,
            **settings,
        }

    def fine(out, **settings):
        fixed = {
            "task": "sentiment",
            "train": train,
            "dev": dev,
            "base": folder / "stage2",
            "epochs": 2,
        }
        return {
            "kind": "finetune",
            "out": folder / out,
            **fixed,
            "ds_config": folder / "3.json",
            **settings,
        }

    def half(task):
        rows = write_lines(folder / f"{task}.jsonl", toy_tasks.rows(task, 32))
        return fine(task, task=task, train=rows, dev=rows, base=tiny(HALF[task]), epochs=6,
                    ds_config="zero2-fp16", log_every=2)  # fmt: skip

    dropping = {"base": tiny("bert", 0.1)}
    spliced = {"ds_config": "zero3-fp16", "max_steps": 6, **dropping}
    whole = {
        **{name: {"ds_config": name, "max_steps": 10, **dropping} for name in NAMED},
        "spliced": {"variant": "spliced-pos-pol", **spliced},
        "spliced-anchored": {"variant": "spliced-anchored", **spliced},
        "over": {"ds_config": folder / "over.json", "max_steps": 20, "log_every": 1, **dropping},
    }
    plan = [
        *(pre(f"stage{n}", ds_config=folder / f"{n}.json", micro_batch_size=3) for n in range(4)),
        *(pre(name, **settings) for name, settings in whole.items()),
        pre("lonely", ds_config=folder / "3.json", batch_size=1, early_fusion=0.5, log_every=1,
            max_steps=12),
        *(pre(f"{name}-broken", term_at=3, **whole[name]) for name in RESUMED),
        *(pre(f"{name}-broken", **whole[name]) for name in RESUMED),
        pre("fewer", ds_config=folder / "3.json", term_at=1),
        pre("more", ds_config=folder / "2.json"),
        fine("tuned"),
        fine("tuned-broken", term_at=5),
        fine("tuned-broken"),
        fine("bert-il", task="aspect-polarity", train=aspects, dev=aspects, model="bert-il",
             base=tiny("bert", layers=6), il_mode="no-glove", il_layers="top-five",
             ds_config="zero3-fp16"),
        fine("mixed", task="joint", train=[aspects, train], dev=aspects, batch_size=3, epochs=1),
        *map(half, HALF),
        fine("stale", second_rank={"train": dev}),
        pre("late", term_at=3),
        pre("whole", **LONG, **dropping),
        pre("killed", kill_saving=8, **LONG, **dropping),
    ]  # fmt: skip
    if "one" in needed:
        settings = {"ds_config": str(folder / "2.json"), "save_every": 2}
        pretrain(corpus, tiny("bert"), folder / "one", **settings)
    if "more" in needed:  # One rank's run, set back to its second step, for two ranks to finish.
        shutil.copytree(folder / "one", folder / "more")
        shutil.rmtree(folder / "more" / "checkpoints" / "step-000000004")
    plan = [step for step in plan if step["out"].name in needed]
    launch(folder, plan)
    return folder, plan


@pytest.mark.parametrize("stage", range(4))
@needs("stage{stage}", "one")
def test_two_ranks_give_the_weights_of_one(runs, stage):
    folder, _ = runs
    assert largest_difference(folder / f"stage{stage}", folder / "one") < 5e-6
    two = result(folder / f"stage{stage}")
    found = {f"held_out/{name}": value for name, value in two["held_out"].items()}
    found |= {f"{split}/word_loss": loss for split, loss in two["word_loss_given"].items()}
    last = {k: v for line in read_lines(folder / "one/logs/metrics.jsonl") for k, v in line.items()}
    expected = {k: v for k, v in last.items() if not k.startswith(("step", "train/"))}
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", NAMED)
@needs("{name}")
def test_each_config_trains_and_exports_a_model_with_tied_weights(runs, name):
    folder = runs[0] / name
    assert result(folder)["held_out"]["word_loss"] < result(folder)["held_out_before"]["word_loss"]
    source = ModelSource.open(folder)
    model = load_pretraining_model(source, source.spec, {"pos", "polarity", "rating"})
    stock = model.transformer
    assert stock.get_output_embeddings().weight is stock.get_input_embeddings().weight
    assert stock.get_output_embeddings().bias.any() and model.heads["pos"].decoder.weight.any()
    assert all(p.dtype == torch.float32 and p.isfinite().all() for p in model.parameters())


@needs("over")
def test_fp16_recovers_from_overflow(runs):
    folder = runs[0] / "over"
    scales = [
        r["train/loss_scale"]
        for r in read_lines(folder / "logs/metrics.jsonl")
        if "train/loss" in r
    ]
    assert scales[0] == 2**21 > scales[-1] == scales[-3]
    assert result(folder)["held_out"]["word_loss"] < result(folder)["held_out_before"]["word_loss"]


@needs("lonely")
def test_a_rank_with_no_example_or_no_late_supervision_gives_no_nan(runs):
    records = [r for r in read_lines(runs[0] / "lonely/logs/metrics.jsonl") if "train/loss" in r]
    assert {record["train/rating_loss"] > 0 for record in records} == {True, False}
    assert all(record["train/loss"] > 0 for record in records)


@pytest.mark.parametrize("name", RESUMED)
@needs("{name}", "{name}-broken")
def test_sigterm_to_one_rank_saves_and_the_resume_is_exact(runs, name):
    folder, _ = runs
    assert result(folder / f"{name}-broken")["resumed_from_step"] == 4
    assert largest_difference(folder / f"{name}-broken", folder / name) == 0


@needs("one", "fewer", "more")
def test_another_number_of_ranks_resumes(runs, corpus, tiny):
    folder, _ = runs
    fewer = pretrain(corpus, tiny("bert"), folder / "fewer", ds_config=str(folder / "2.json"))
    assert fewer.resumed_from_step == result(folder / "more")["resumed_from_step"] == 2
    assert largest_difference(folder / "fewer", folder / "one") < 5e-6
    assert largest_difference(folder / "more", folder / "one") < 5e-6


@needs("stage2", "tuned", "tuned-broken", "bert-il")
def test_finetuning_matches_one_rank_resumes_and_counts_each_example_once(runs):
    folder, _ = runs
    settings = {"dev": str(folder / "dev.jsonl"), "epochs": 2, "ds_config": str(folder / "2.json")}
    alone = finetune(
        "sentiment", folder / "train.jsonl", folder / "stage2", folder / "alone", **settings
    )
    assert result(folder / "tuned")["dev"] == alone.dev
    assert sum(map(sum, alone.dev["confusion"]["matrix"])) == 901
    assert largest_difference(folder / "tuned", folder / "alone") < 5e-5
    assert result(folder / "tuned-broken")["resumed_from_step"] == 6
    assert largest_difference(folder / "tuned", folder / "tuned-broken") == 0
    scores = evaluate(folder / "bert-il", str(folder / "aspects.jsonl"), LabelOptions())
    assert scores["confusion"] == result(folder / "bert-il")["dev"]["confusion"]


@needs("stage2", "mixed")
def test_a_joint_model_matches_one_rank_though_a_rank_often_has_no_label_for_a_head(
    runs, monkeypatch
):
    monkeypatch.setattr("sentilare.models.classifiers.DROPOUT", 0.0)
    folder, _ = runs
    files = [folder / "aspects.jsonl", folder / "train.jsonl"]
    settings = {"dev": str(files[0]), "ds_config": str(folder / "2.json"), "batch_size": 3}
    finetune("joint", files, folder / "stage2", folder / "joint-alone", epochs=1, **settings)
    assert largest_difference(folder / "mixed", folder / "joint-alone") < 1e-3


@pytest.mark.parametrize("task", HALF)
@needs("{task}")
def test_each_kind_of_output_learns_in_fp16(runs, task):
    records = read_lines(runs[0] / task / "logs/metrics.jsonl")
    losses = [record["train/loss"] for record in records if "train/loss" in record]
    assert losses[-1] < losses[0]
    assert sentilare.load(runs[0] / task).task == task


@needs("stage2", "stale")
def test_a_rank_with_other_data_is_refused(runs):
    assert "Rank 1 differs from rank 0 in: train" in result(runs[0] / "stale")["error"]


@needs("late")
def test_a_stop_in_the_last_step_saves_the_model_and_still_stops(runs):
    folder = runs[0] / "late"
    assert ModelSource.open(folder).spec.pos and not (folder / "result.json").exists()


@needs("whole", "killed")
def test_kills_and_a_terminated_launcher_leave_the_result_exact(runs, corpus, tiny):
    folder, plan = runs
    out = folder / "killed"
    assert steps_saved(out) == [4] and list(out.glob(".tmp-*/*/step-*"))
    launch(folder, [{**plan[-1], "kill_saving": None, "kill_at": 14}])
    assert steps_saved(out) == [8, 12]

    flags = {
        "data": corpus,
        "base": tiny("bert", 0.1),
        "out": out,
        "batch_size": 8,
        "learning_rate": 1e-3,
    }
    flags |= {**LONG, "save_every": 1000}
    words = [
        str(word)
        for name, value in flags.items()
        for word in (f"--{name.replace('_', '-')}", value)
    ]
    command = [*launcher(ROOT / "launch" / "pretrain.py"), *words, "--json"]
    runner = psutil.Popen(command, env=variables(), stdout=subprocess.DEVNULL)
    family = [runner]
    try:
        wait_for(lambda: '"step": 17' in (out / "logs" / "metrics.jsonl").read_text())
        family += runner.children(recursive=True)
        runner.terminate()
        wait_for(lambda: not any(p.is_running() and p.status() != "zombie" for p in family))
    finally:
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    stopped_at = steps_saved(out)[-1]
    assert 17 <= stopped_at < 150

    done = run(*command, env=variables())
    last = json.loads([line for line in done.stdout.splitlines() if line.startswith("{")][-1])
    assert (last["steps"], last["resumed_from_step"]) == (150, stopped_at)
    assert "fp32 on 2 CPU rank" in done.stderr
    assert largest_difference(out, folder / "whole") == 0
