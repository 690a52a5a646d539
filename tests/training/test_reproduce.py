import json
import shutil
from contextlib import ExitStack
from dataclasses import asdict, replace
from types import SimpleNamespace

import pytest
import torch
from scipy import stats

from sentilare.errors import SentilareError
from sentilare.inference.spec import HEADER, ModelSpec
from sentilare.knowledge.identity import Identity
from sentilare.stored.header import MODEL
from sentilare.stored.output import OwnedFolder, claim
from sentilare_training.reproduce import run as running
from sentilare_training.reproduce.config import ReproduceConfig
from sentilare_training.reproduce.data import column_splits
from sentilare_training.reproduce.markdown import _gain
from sentilare_training.reproduce.plan import make_plan
from sentilare_training.reproduce.records import write_record
from sentilare_training.reproduce.tables import TABLES

ACCURACIES = {"plain": [0.50, 0.52, 0.54], "pretrained": [0.60, 0.61, 0.65]}


def reproduce(config):
    return running.reproduce(config).markdown


@pytest.fixture
def config(tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    trees = [
        f"({label} (2 {noun}) ({label} (2 was) ({label} {word})))\n"
        for noun in ("food", "staff", "room")
        for label, word in ((4, "excellent"), (0, "horrible"))
    ]
    for name, copies in (("train", 4), ("dev", 1), ("test", 1)):
        (data / f"{name}.txt").write_text("".join(trees * copies))
    return ReproduceConfig(
        table="sentilare-3",
        data=data,
        out=tmp_path / "out",
        rows=("roberta",),
        columns=("sst",),
        seeds=1,
    )


@pytest.fixture
def restaurants(config):
    def sentence(number):
        terms = '<aspectTerm term="soup" polarity="positive" from="5" to="9"/>' * (number % 4 > 0)
        return (
            f'<sentence id="{number}"><text>Good soup on day {number}.</text>'
            f"<aspectTerms>{terms}</aspectTerms><aspectCategories>"
            '<aspectCategory category="food" polarity="positive"/></aspectCategories></sentence>\n'
        )

    for name, count in (("Train_v2", 240), ("Test_Gold", 8)):
        sentences = "".join(map(sentence, range(count)))
        (config.data / f"Restaurants_{name}.xml").write_text(f"<sentences>{sentences}</sentences>")


@pytest.fixture
def trained(monkeypatch):
    """Stands in for training, and lists the configs that it was given."""
    calls = []

    def finetune(config, splits):
        calls.append(config)
        with claim(config.training.out) as folder:
            folder.write("model.safetensors", b"weights")
        accuracy = ACCURACIES[
            "plain" if config.training.base.endswith("roberta-base") else "pretrained"
        ]
        return SimpleNamespace(
            steps=1,
            best_step=1,
            resumed_from_step=0,
            dev={"accuracy": 0.25},
            test={"accuracy": accuracy[config.training.seed - 42], "accuracy_less": 0.125},
            settings={"seed": config.training.seed, "base": config.training.base},
            seconds=0.0,
        )

    monkeypatch.setattr(running, "finetune", finetune)
    return calls


def model(folder, variant="full", encoder="an-encoder@1", task=None, layers=12):
    attention = "paper" if encoder else "prior"
    annotator = Identity(
        tokenizer="t", tagger="t", lexicon="l", encoder=encoder, attention=attention, fast=False
    )
    spec = ModelSpec(annotator=annotator, variant=variant, task=task, polarity=True)
    folder.mkdir(exist_ok=True)
    header = {"format": MODEL.name, "version": MODEL.version, "model": asdict(spec), "files": {}}
    (folder / HEADER).write_text(json.dumps(header))
    shape = {"model_type": "roberta", "num_hidden_layers": layers, "hidden_size": 768}
    (folder / "config.json").write_text(json.dumps(shape))
    return folder


def cells(markdown, title):
    lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in markdown.splitlines()]
    return next(line[1:] for line in lines if line and line[0] == title)


def records(config):
    return [run.record for run in make_plan(config).runs]


def test_tables_that_repeat_a_figure_agree_on_it():
    seen, repeats = {}, 0
    for table in (table for name, table in TABLES.items() if name.startswith("sentilare")):
        for place, figure in table.figures().items():
            repeats += place in seen
            assert seen.setdefault(place, figure) == figure, place
    assert repeats == 7 * 5  # RoBERTa in 6, BERT in 9, and SentiLARE in 6, 7 and 17.
    assert seen["roberta", "atsc-res14", "accuracy"] == "86.07"


@pytest.mark.parametrize("name", TABLES)
def test_every_table_prints_all_its_figures_and_plans_valid_runs(name, config, monkeypatch):
    monkeypatch.setattr("sentilare_training.reproduce.plan.column_digest", lambda *_: "digest")
    monkeypatch.setattr("sentilare_training.reproduce.plan.column_files", lambda *_: {"train": "a"})
    table = TABLES[name]
    whole = replace(config, table=name, rows=(), columns=(), glove="a/name", finished_only=True)
    markdown = reproduce(whole)
    assert all(f"| {figure} " in markdown for figure in table.figures().values())
    starts = [row.start for row in table.rows if row.start and not row.on_request]
    ready = [start for start in starts if start.backbone and not start.recipe]
    assert len(set(records(whole))) == len(ready) * len(table.columns)
    assert {*table.baselines, *table.baselines.values()} <= {r.name for r in table.rows if r.start}


def test_a_dry_run_lists_runs_and_what_is_missing_and_writes_nothing(config, trained):
    markdown = reproduce(replace(config, rows=(), columns=(), seeds=2, dry_run=True))
    assert "4 of 4 runs are still to do" in markdown
    assert cells(markdown, "sst") == ["bert", "google-bert/bert-base-uncased", "42", "to run"]
    assert "--variant full --long cut --out models/sentilare" in markdown
    assert "sentilare finetune --task sentiment" in markdown
    assert "The column `imdb`" in markdown
    assert not trained
    assert not config.out.exists()


def test_finished_runs_are_skipped_even_by_another_table(config, trained):
    first = reproduce(config)
    assert reproduce(config) == first
    subsets = reproduce(replace(config, table="sentilare-8"))
    assert cells(subsets, "RoBERTa")[:3] == ["1", "12.50", "55.61"]
    controls = replace(config, table="controls", rows=(), base=("none=FacebookAI/roberta-base",))
    assert cells(reproduce(controls), "No pretraining") == ["1", "50.00"]
    assert "1 of 2 runs" in reproduce(replace(config, seeds=2, dry_run=True))
    assert cells(reproduce(replace(config, seeds=3, finished_only=True)), "RoBERTa")[0] == "1"
    reproduce(replace(config, seeds=2))
    assert [call.training.seed for call in trained] == [42, 43]


def test_models_are_deleted_unless_kept(config, trained):
    reproduce(config)
    reproduce(replace(config, seeds=2, keep_models=True))
    assert [call.training.out.exists() for call in trained] == [False, True]


def test_a_users_file_in_a_models_folder_outlives_the_model(config, trained):
    (planned,) = make_plan(config).runs
    (mine := planned.config.training.out / "notes.txt").parent.mkdir(parents=True)
    mine.write_text("mine")
    reproduce(config)
    assert list(mine.parent.iterdir()) == [mine] and planned.record.exists()


def test_a_record_waits_for_another_run_in_the_same_folder(config, trained, monkeypatch):
    other_run = ExitStack()
    other_run.enter_context(OwnedFolder(config.out).locked())
    monkeypatch.setattr("time.sleep", lambda seconds: other_run.close())
    reproduce(config)
    assert [path.name for path in records(config)] == OwnedFolder(config.out).listed()


def test_what_decides_a_result_is_in_its_identity(config, tmp_path):
    changes = [{}, {"epochs": 1}, {"max_steps": 1}, {"train_size": 4}, {"warmup_steps": 0}]
    changes += [{"base": ("roberta=other/name",)}, {"ds_config": "cpu"}]
    names = [records(replace(config, **change))[0] for change in changes]
    assert len(set(names)) == len(changes)
    moved = shutil.copytree(config.data, tmp_path / "moved")
    assert records(replace(config, data=moved, micro_batch_size=2, glove="a/name")) == names[:1]
    (moved / "test.txt").write_text("(4 (2 Very) (4 good))\n")
    assert records(replace(config, data=moved)) != names[:1]


def test_a_base_is_known_by_its_content(config, tmp_path):
    def record(folder):
        return records(replace(config, rows=("sentilare",), base=(f"sentilare={folder}",)))

    first = record(model(tmp_path / "a"))
    assert record(model(tmp_path / "b")) == first
    assert record(model(tmp_path / "a", encoder="another@2")) != first


def test_means_deviations_tests_and_the_papers_figures(config, trained, tmp_path):
    base = (f"sentilare={model(tmp_path / 'mine')}",)
    config = replace(config, rows=("roberta", "xlnet", "bert-pt", "sentilare"), base=base, seeds=3)
    markdown = reproduce(config)
    p = stats.ttest_ind(*ACCURACIES.values(), equal_var=False).pvalue
    assert cells(markdown, "RoBERTa") == ["3", "52.00 ± 2.00", "54.89"]
    assert cells(markdown, "SentiLARE") == ["3", f"62.00 ± 2.65 (p = {p:.3f})", "58.59"]
    assert cells(markdown, "XLNet") == ["quoted", "-", "56.33"]
    assert cells(markdown, "BERT-PT-like") == ["not run", "-", "53.24"]
    assert "Not the paper's setting" not in markdown
    assert "p =" in cells(reproduce(replace(config, baseline="sentilare")), "RoBERTa")[1]
    assert cells(reproduce(replace(config, split="dev")), "SentiLARE") == ["3", "25.00 ± 0.00"]
    assert all(str(tmp_path) not in path.read_text() for path in records(config))


def test_a_flag_that_repeats_the_preset_is_no_departure(config, trained):
    assert "Not the paper's setting" not in reproduce(replace(config, epochs=3))
    markdown = reproduce(replace(config, epochs=3, batch_size=8))
    assert "**Not the paper's setting:** `--batch-size 8`." in markdown


def test_a_rows_note_is_printed_only_with_the_row(config, trained):
    note = "The paper's figure is for BERT-PT itself."
    assert note in reproduce(replace(config, rows=("roberta", "bert-pt")))
    assert note not in reproduce(replace(config, rows=("roberta",)))


def test_the_controls_take_any_backbone_and_quote_no_paper(config, trained, tmp_path):
    config = replace(config, table="controls", rows=(), seeds=3)
    assert "(`none`) needs `--base none=BACKBONE`" in reproduce(config)
    base = ("none=a/roberta-base", f"full={model(tmp_path / 'full', layers=6)}")
    markdown = reproduce(replace(config, base=base))
    assert cells(markdown, "No pretraining") == ["3", "52.00 ± 2.00"]
    assert cells(markdown, "Label-aware masked LM")[1].startswith("62.00 ± 2.65 (p = ")
    assert "--base BACKBONE --variant plain --long cut --out models/plain" in markdown
    assert "paper's" not in markdown and "†" not in markdown
    with pytest.raises(SentilareError, match="pretraining is full, not plain"):
        reproduce(replace(config, base=(f"plain={tmp_path / 'full'}",)))


@pytest.mark.parametrize(
    ("row", "variant"),
    [
        ("full-no-pos-pol", "no-pos-pol"),
        ("spliced", "spliced"),
        ("spliced-anchored", "spliced-anchored"),
        ("spliced-pos-pol", "spliced-pos-pol"),
    ],
)
def test_a_pretraining_arm_takes_only_a_model_of_its_variant(
    row, variant, config, trained, tmp_path
):
    config = replace(config, table="pretraining", rows=(row,))
    with pytest.raises(SentilareError, match=f"pretraining is full, not {variant}"):
        reproduce(replace(config, base=(f"{row}={model(tmp_path / 'other')}",)))
    reproduce(replace(config, base=(f"{row}={model(tmp_path / 'mine', variant)}",)))
    assert [call.training.base for call in trained] == [str(tmp_path / "mine")]


def test_runs_on_the_same_samples_are_tested_in_pairs(config, trained, tmp_path):
    base = (f"sentilare={model(tmp_path / 'mine')}",)
    config = replace(config, rows=("roberta", "sentilare"), base=base, seeds=3, train_size=4)
    p = stats.ttest_rel(*ACCURACIES.values()).pvalue
    assert cells(reproduce(config), "SentiLARE")[1] == f"62.00 ± 2.65 (p = {p:.3f})"
    records(config)[0].unlink()
    p = stats.ttest_rel(*(values[1:] for values in ACCURACIES.values())).pvalue
    markdown = reproduce(replace(config, finished_only=True))
    assert cells(markdown, "SentiLARE")[1] == f"62.00 ± 2.65 (p = {p:.3f})"


def test_a_table_prints_from_its_records_once_the_models_are_gone(config, trained, tmp_path):
    config = replace(config, rows=("roberta", "sentilare"), seeds=3)
    row = cells(
        reproduce(replace(config, base=(f"sentilare={model(tmp_path / 'a')}",))), "SentiLARE"
    )
    shutil.rmtree(tmp_path / "a")
    assert cells(reproduce(replace(config, finished_only=True)), "SentiLARE †") == row
    reproduce(replace(config, base=(f"sentilare={model(tmp_path / 'b', encoder='other@1')}",)))
    assert cells(reproduce(replace(config, finished_only=True)), "SentiLARE")[0] == "not run"


def test_each_question_is_answered_by_its_rows_gain_on_the_same_seeds(config, trained, tmp_path):
    base = ("minilm=a/roberta-base", f"plain={model(tmp_path / 'plain', 'plain')}")
    config = replace(config, table="knowledge", rows=(), columns=("sst-500",), base=base, seeds=5)
    markdown = reproduce(config)
    assert [(c.training.seed, c.train_size) for c in trained[::2]] == [
        (42, 500),
        (43, 500),
        (44, 500),
    ]
    test = stats.ttest_rel(ACCURACIES["pretrained"], ACCURACIES["plain"])
    low, high = (100 * end for end in test.confidence_interval())
    gain = f"+10.0 ({low:+.1f} to {high:+.1f})"
    assert cells(markdown, "What do the reviews add?") == ["not run", "not run", gain]
    assert cells(markdown, "What do their stars add?") == ["not run"] * 3
    assert cells(markdown, "With the reviews")[1].endswith(f"(p = {test.pvalue:.3f})")
    assert "`--train-size" not in markdown


def test_a_question_may_pass_over_a_row_that_has_not_run(config, trained, tmp_path):
    base = ("minilm=a/roberta-base", f"full={model(tmp_path / 'full')}")
    config = replace(config, table="knowledge", rows=(), columns=("sst-500",), base=base, seeds=3)
    markdown = reproduce(config)
    assert cells(markdown, "What do all three add together?")[2].startswith("+10.0 (")
    assert cells(markdown, "What do tags and word polarities add?")[2] == "not run"


def test_questions_are_answered_on_dev_where_a_joint_model_has_no_joint_f1():
    column = TABLES["knowledge"].columns[0]
    dev = {"plain": {42: {"mean_score": 0.75}}, "minilm": {42: {"mean_score": 0.7}}}
    assert _gain("plain", "minilm", [column], {column.name: dev}) == "+5.0"


def test_on_dev_a_joint_models_table_shows_the_mean_of_its_heads(config, restaurants):
    config = replace(config, table="joint", columns=("joint-res14",), finished_only=True)
    write_record(
        make_plan(config).runs[0].record,
        {
            "dev": {"mean_score": 0.5, "tasks": {"aspect-extraction": {"f1": 0.25}}},
            "test": {"joint_f1": 0.75, "tasks": {"aspect-extraction": {"f1": 0.125}}},
        },
    )
    on_dev, on_test = reproduce(replace(config, split="dev")), reproduce(config)
    assert cells(on_dev, "Model")[:3] == ["Seeds", "Mean of the heads", "Extraction F1"]
    assert cells(on_dev, "RoBERTa")[:3] == ["1", "50.00", "25.00"]
    assert cells(on_test, "RoBERTa")[:3] == ["1", "75.00", "12.50"]


def test_several_ranks_are_refused(config, trained, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(SentilareError, match="one process"):
        reproduce(config)


def test_departures_from_the_paper_are_marked(config, trained, tmp_path):
    base = ("roberta=some/small-model", f"sentilare={model(tmp_path / 'mine', layers=6)}")
    markdown = reproduce(replace(config, rows=("roberta", "sentilare"), base=base, epochs=1))
    assert cells(markdown, "RoBERTa †")[0] == cells(markdown, "SentiLARE †")[0] == "1"
    for words in ("in place of FacebookAI/roberta-base", "6 layers", "setting:** `--epochs 1`"):
        assert words in markdown
    assert (trained[0].training.base, trained[0].training.epochs) == ("some/small-model", 1)


@pytest.mark.parametrize(
    ("table", "row", "fits", "contradicts", "cause"),
    [
        (6, "no-ls", {"variant": "no-ls"}, {}, "pretraining is full, not no-ls"),
        (6, "sentilare", {}, {"task": "sentiment"}, "fine-tuned for sentiment"),
        (7, "sentilare", {}, {"encoder": None}, "from the prior"),
        (7, "prior", {"encoder": None}, {}, "--attention prior"),
        (17, "glove", {"encoder": "glove.6B.zip@1"}, {}, "--encoder GLOVE_FILE"),
        (3, "roberta", {"variant": None}, {}, "Give a plain backbone"),
        (3, "transbert", {"variant": None, "task": "sentiment"}, {"variant": None}, "no task"),
    ],
)
def test_a_model_must_fit_its_row(table, row, fits, contradicts, cause, config, tmp_path):
    config = replace(config, table=f"sentilare-{table}", rows=(row,), base=(f"{row}={tmp_path}",))
    model(tmp_path, **fits)
    assert len(records(config)) == 1
    model(tmp_path, **contradicts)
    with pytest.raises(SentilareError, match=cause):
        make_plan(config)


def test_the_papers_protocol_for_terms(config, restaurants):
    config = replace(config, table="sentilare-5", columns=("ate-res14", "atsc-res14"))
    extraction, polarity = make_plan(config).runs
    assert [len(part) for part in column_splits(extraction.column, config.data)] == [30, 150, 8]
    assert (polarity.config.mark_mention, polarity.config.preset) == (False, "res14")


def test_bert_il_waits_for_glove_only_where_it_is_used(config, restaurants, tmp_path):
    base = (f"backbone={model(tmp_path / 'mine')}",)
    config = replace(config, table="bert-il-2", rows=(), columns=("atsc-res14",), base=base)
    assert "(`il-frozen`) needs `--glove" in reproduce(replace(config, dry_run=True))
    baselines = records(config)
    runs = make_plan(replace(config, glove="a/name")).runs
    assert [run.record for run in runs[:2]] == baselines
    assert [(run.config.il_layers, run.config.il_mode, run.config.glove) for run in runs] == [
        ("frozen", "baseline", None),
        ("top-five", "baseline", None),
        ("frozen", "faithful", "a/name"),
        ("top-five", "faithful", "a/name"),
    ]
    assert {run.config.training.base for run in runs} == {str(tmp_path / "mine")}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"table": "3"}, "Choose from: sentilare-3"),
        ({"rows": ("albert",)}, "'albert' is not a row"),
        ({"columns": ("sick",)}, "'sick' is not a column"),
        ({"columns": ("sst", "imdb")}, "holds no aclImdb"),
        ({"base": ("roberta",)}, "NAME=MODEL"),
        ({"base": ("robertta=x",)}, "'robertta' is not a name"),
        ({"base": ("roberta=./absent",)}, "does not exist"),
        ({"rows": ("sentilare",), "base": ("sentilare=a/name",)}, "has no sentilare.json"),
        ({"baseline": "xlnet"}, "--baseline"),
        ({"seeds": 0}, "--seeds"),
        ({"epochs": 1, "max_steps": 1}, "not both"),
    ],
)
def test_mistakes_are_named_before_any_training(change, message, config, trained):
    with pytest.raises(SentilareError, match=message):
        reproduce(replace(config, **change))
    assert not trained


def test_a_damaged_record_names_its_cure(config, trained):
    reproduce(config)
    records(config)[0].write_text("{")
    with pytest.raises(SentilareError, match="Delete it"):
        reproduce(config)


def test_a_real_run(config, tiny_bert):
    base = (f"roberta={tiny_bert}",)
    config = replace(config, table="sentilare-8", base=base, max_steps=2, max_length=16)
    markdown = reproduce(config)
    (path,) = config.out.glob("*.json")
    record = json.loads(path.read_text())
    assert (record["steps"], record["test"]["examples"], record["identity"]["seed"]) == (2, 6, 42)
    assert {"torch", "deepspeed", "sentilare"} <= set(record["versions"])
    gpu = torch.cuda.is_available() and torch.cuda.get_device_name()
    assert record["hardware"].startswith(gpu or torch.cpu.get_capabilities()["cpu_name"])
    less = f"{100 * record['test']['accuracy']:.2f}"
    assert cells(markdown, "RoBERTa †") == ["1", less, "55.61", "-", "53.52", "6", "0"]
    assert not any((config.out / "models").iterdir())


@pytest.mark.real_data
def test_a_record_of_version_1_still_counts_as_finished(real_data):
    from sentilare_training.reproduce.config import ReproduceConfig
    from support import ROOT

    settings = {"rows": ("roberta",), "columns": ("atsc-res14",), "seeds": 1, "epochs": 4}
    out = ROOT / "results" / "baselines"
    (run,) = make_plan(
        ReproduceConfig(table="sentilare-5", data=real_data, out=out, **settings)
    ).runs
    assert run.record.exists()
