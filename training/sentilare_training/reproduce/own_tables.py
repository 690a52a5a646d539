"""Tables that are in neither paper: what our own additions gain."""

from sentilare.knowledge.identity import DEFAULT_ENCODER
from sentilare.tasks import (
    CATEGORIES,
    CATEGORY_POLARITY,
    JOINT,
    OPINIONS,
    SENTIMENT,
    TERM_POLARITY,
    TERMS,
)
from sentilare_training.reproduce import sentilare_rows as rows
from sentilare_training.reproduce.layout import Column, Measure, Start, Table, TableRow

_TERMS = (
    Measure("joint_f1", "Joint F1", in_paper=False),
    Measure(f"{TERMS} f1", "Extraction F1", in_paper=False),
    Measure(f"{TERM_POLARITY} accuracy", "Term polarity", in_paper=False),
    Measure(f"{TERM_POLARITY} accuracy_disagreeing", "Where terms disagree", in_paper=False),
)
_CATEGORIES = (
    Measure(f"{CATEGORIES} f1", "Category F1", in_paper=False),
    Measure(f"{CATEGORY_POLARITY} accuracy", "Category polarity", in_paper=False),
)
_JOINT_COLUMNS = (
    Column("joint-res14", "Res14", "res14", JOINT, _TERMS + _CATEGORIES),
    Column("joint-lap14", "Lap14", "lap14", JOINT, _TERMS),
)

JOINT_MODEL = Table(
    title="One model for terms, categories and their polarities",
    columns=_JOINT_COLUMNS,
    lines=((rows.MINILM, ""), (rows.ROBERTA, "")),
    baselines={},
)

_TRIPLETS = (
    Measure("triplet_f1", "Triplet F1"),
    Measure(f"{OPINIONS} phrase_f1", "Opinion F1", in_paper=False),
    Measure("joint_f1", "Term F1", in_paper=False),
)
_LONGER = {"epochs": 8}  # On dev, opinions still gain after the terms have settled.
TRIPLETS = Table(
    title="Triplets of a term, an opinion and their polarity",
    columns=(
        Column("aste-res14", "Res14", "aste-res14", JOINT, _TRIPLETS, _LONGER),
        Column("aste-lap14", "Lap14", "aste-lap14", JOINT, _TRIPLETS, _LONGER),
    ),
    lines=(
        (TableRow("span-aste", "Span-ASTE, on BERT-base"), "71.9 59.4"),
        (rows.MINILM, "- -"),
        (rows.ROBERTA, "- -"),
    ),
    baselines={},
    notes=("The data is ASTE-Data-V2 (Xu, Li, Lu and Bing, 2020).",),
)

_ACCURACY = (Measure("accuracy", "Accuracy", in_paper=False),)
_SST = Column("sst", "SST-5", "sst", SENTIMENT, _ACCURACY, {"preset": "sst"})
_PRETRAINED = (
    rows.PLAIN_MLM,
    rows.LABEL_AWARE,
    rows.LABEL_AWARE_ALONE,
    rows.SPLICED,
    rows.SPLICED_ANCHORED,
    rows.SPLICED_WITH_KNOWLEDGE,
)
PRETRAINING = Table(
    title="What each kind of pretraining gives",
    columns=(*_JOINT_COLUMNS, _SST),
    lines=tuple((row, "") for row in (rows.NOT_PRETRAINED, *_PRETRAINED)),
    baselines={row.name: rows.NOT_PRETRAINED.name for row in _PRETRAINED},
    notes=("That the rows share one backbone, corpus and number of tokens is not checked.",),
)

_TERMS_AND_OPINIONS = (
    Measure("joint_f1", "Term F1", in_paper=False),
    Measure(f"{OPINIONS} phrase_f1", "Opinion F1", in_paper=False),
)
_SETS = {"memd-clothing": "Clothing", "aste-res14": "Restaurants", "aste-lap14": "Laptops"}
_FEW = {"train_size": 100}
_FEW_LABELS = tuple(
    Column(f"{name}-100", f"{title}, 100 sentences", name, JOINT, _TERMS_AND_OPINIONS, _FEW)
    for name, title in _SETS.items()
)
_ALL_LABELS = tuple(
    Column(name, title, name, JOINT, _TERMS_AND_OPINIONS, _LONGER, most_seeds=3)
    for name, title in _SETS.items()
)
# The paper's settings are for a wide model on all of SST. These are a joint model's, at this size.
_SMALL_SST = {"preset": "sst", "train_size": 500, "learning_rate": 1e-4, "epochs": 10}
_SST_500 = Column("sst-500", "SST-5, 500 sentences", "sst", SENTIMENT, _ACCURACY, _SMALL_SST, 3)


def _arm(variant: str, title: str) -> TableRow:
    pretrain = f"deepspeed launch/pretrain.py --data corpus --variant {variant} --batch-size 48"
    recipe = (
        "sentilare prep REVIEWS --out corpus",
        f"{pretrain} --base {DEFAULT_ENCODER} --freeze-encoder --max-steps 150 "
        f"--micro-batch-size 12 --learning-rate 3e-3 --out models/{variant}-warm",
        f"{pretrain} --base models/{variant}-warm --max-steps 2200 "
        f"--micro-batch-size 16 --learning-rate 3e-4 --out models/{variant}",
    )
    start = Start(name=variant, backbone=None, recipe=recipe, variant=variant)
    return TableRow(variant, title, start)


KNOWLEDGE = Table(
    title="What reviews, their stars and word knowledge each add to MiniLM-L6",
    columns=(*_FEW_LABELS, *_ALL_LABELS, _SST_500),
    lines=(
        (rows.MINILM, ""),
        (_arm("plain", "With the reviews"), ""),
        (_arm("no-pos-pol", "With their stars too"), ""),
        (_arm("full", "With tags and word polarities too"), ""),
    ),
    baselines={"plain": rows.MINILM.name, "no-pos-pol": "plain", "full": "no-pos-pol"},
    questions={
        "What do the reviews add?": ("plain", rows.MINILM.name),
        "What do their stars add?": ("no-pos-pol", "plain"),
        "What do tags and word polarities add?": ("full", "no-pos-pol"),
        "What do reviews and stars add together?": ("no-pos-pol", rows.MINILM.name),
        "What do all three add together?": ("full", rows.MINILM.name),
    },
    pools={"100 labels": _FEW_LABELS, "All labels": _ALL_LABELS, "SST-5": (_SST_500,)},
    notes=("Each row has one pretrained model, so no interval covers the luck of pretraining.",),
)
