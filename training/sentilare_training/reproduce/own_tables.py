"""Tables that are in neither paper: what our own additions gain."""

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
from sentilare_training.reproduce.layout import Column, Measure, Table, TableRow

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
