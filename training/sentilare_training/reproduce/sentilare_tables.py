"""The tables of Ke et al., "SentiLARE" (2020), with its figures in percent."""

from dataclasses import replace

from sentilare_training.reproduce import sentilare_rows as rows
from sentilare_training.reproduce.layout import Column, Measure, Table, TableRow

_ACCURACY = (Measure("accuracy", "Accuracy"),)
_POLARITY = (*_ACCURACY, Measure("macro_f1", "Macro-F1"))
_TERMS = (Measure("f1_with_terms", "F1"), Measure("f1", "F1, all sentences", in_paper=False))


def _sentences(dataset: str, title: str) -> Column:
    return Column(dataset, title, dataset, "sentiment", _ACCURACY, {"preset": dataset})


def _aspects(kind: str, dataset: str) -> Column:
    title, task, measures, settings = {
        "ate": ("term extraction", "aspect-extraction", _TERMS, {"only_with_terms": True}),
        "atsc": ("term polarity", "aspect-polarity", _POLARITY, {"mark_mention": False}),
        "acd": ("category detection", "category-detection", (Measure("f1", "F1"),), {}),
        "acsc": ("category polarity", "category-polarity", _POLARITY, {}),
    }[kind]
    name, title = f"{kind}-{dataset}", f"{dataset.title()} {title}"
    return Column(name, title, dataset, task, measures, {"preset": dataset, **settings})


def _against(baseline: TableRow, *tested: TableRow) -> dict[str, str]:
    return {row.name: baseline.name for row in tested}


_SST = _sentences("sst", "SST-5")
_ONE_OF_EACH_TASK = (
    _SST,
    _aspects("ate", "res14"),
    _aspects("atsc", "res14"),
    _aspects("acd", "res16"),
    _aspects("acsc", "res14"),
)
_FULL = (rows.SENTILARE, "58.59 91.15 88.32 81.63 80.71 92.97 87.30")
_MAIN_BASELINES = _against(rows.ROBERTA, rows.BERT, rows.BERT_PT, rows.TRANSBERT, rows.SENTILARE)

TABLE_3 = Table(
    title="SentiLARE, Table 3: sentence-level sentiment",
    columns=(
        _SST,
        _sentences("mr", "MR"),
        _sentences("imdb", "IMDB"),
        _sentences("yelp2", "Yelp-2"),
        _sentences("yelp5", "Yelp-5"),
    ),
    lines=(
        (rows.SOTA_NPT, "55.20 82.50 93.57 97.27 69.15"),
        (rows.BERT, "53.37 87.52 93.87 97.74 70.16"),
        (rows.XLNET, "56.33 89.45 95.27 97.41 70.23"),
        (rows.ROBERTA, "54.89 89.41 94.68 97.98 70.12"),
        (rows.BERT_PT, "53.24 87.30 93.99 97.77 69.90"),
        (rows.TRANSBERT, "55.56 88.69 94.79 96.73 69.53"),
        (rows.SENTIBERT, "56.87 88.59 94.04 97.66 69.94"),
        (rows.SENTILARE, "58.59 90.82 95.71 98.22 71.57"),
    ),
    baselines=_MAIN_BASELINES,
    notes=(
        "The paper drew MR's splits and the dev sets of IMDB and Yelp at random. Ours are another "
        "draw of the same sizes.",
    ),
)

TABLE_5 = Table(
    title="SentiLARE, Table 5: aspect-level sentiment",
    columns=(
        *(_aspects(kind, data) for kind in ("ate", "atsc") for data in ("lap14", "res14")),
        *(_aspects(kind, data) for kind in ("acd", "acsc") for data in ("res14", "res16")),
    ),
    lines=(
        (rows.SOTA_NPT, "81.59 - 77.19 72.99 82.30 74.02 90.61 78.38 85.00 73.53 - -"),
        (rows.BERT, "83.22 87.68 78.18 73.11 83.77 76.06 90.48 72.59 88.35 80.40 86.55 71.19"),
        (rows.XLNET, "86.02 89.41 80.00 75.88 84.93 76.70 91.35 73.00 91.63 84.79 87.46 73.06"),
        (rows.ROBERTA, "87.25 89.55 81.03 77.16 86.07 79.21 91.69 77.89 90.67 83.81 88.38 76.04"),
        (rows.BERT_PT, "85.99 89.40 78.46 73.82 85.86 77.99 91.89 75.42 91.57 85.08 90.20 77.09"),
        (rows.TRANSBERT, "83.62 87.88 80.06 75.43 86.38 78.95 91.50 76.27 91.43 85.03 90.41 78.56"),
        (rows.SENTIBERT, "82.63 88.67 76.87 71.74 83.71 75.42 91.67 73.13 89.68 82.90 87.08 72.10"),
        (rows.SENTILARE, "88.22 91.15 82.16 78.70 88.32 81.63 92.22 80.71 92.97 87.30 91.29 80.00"),
    ),
    baselines=_MAIN_BASELINES,
)

_ABLATIONS = (
    (rows.NO_EF, "58.44 90.82 87.70 81.11 80.42 92.70 86.42"),
    (rows.NO_LS, "57.33 90.88 87.21 80.46 79.74 92.44 86.14"),
    (rows.NO_EF_LS, "56.91 90.74 86.95 79.71 78.92 91.32 84.73"),
    (rows.NO_POS, "58.15 90.94 87.98 81.38 80.27 92.51 86.61"),
    (rows.NO_POL, "57.95 90.63 87.64 81.34 79.40 92.46 86.30"),
    (rows.NO_POS_POL, "57.31 90.35 87.59 81.20 79.21 92.21 85.68"),
)
TABLE_6 = Table(
    title="SentiLARE, Table 6: ablations",
    columns=_ONE_OF_EACH_TASK,
    lines=((rows.ROBERTA, "54.89 89.55 86.07 79.21 77.89 90.67 83.81"), _FULL, *_ABLATIONS),
    baselines=_against(rows.ROBERTA, rows.SENTILARE, *(row for row, _ in _ABLATIONS)),
)

TABLE_7 = Table(
    title="SentiLARE, Table 7: context-aware attention against prior polarity",
    columns=_ONE_OF_EACH_TASK,
    lines=(_FULL, (rows.WITH_PRIOR, "56.86 90.54 88.05 81.26 79.00 92.72 86.59")),
    baselines=_against(rows.WITH_PRIOR, rows.SENTILARE),
)

_SUBSETS = (
    Measure("accuracy_less", "SST-Less"),
    Measure("accuracy_more", "SST-More"),
    Measure("examples_less", "Sentences in Less", in_paper=False),
    Measure("examples_more", "Sentences in More", in_paper=False),
)
TABLE_8 = Table(
    title="SentiLARE, Table 8: sentences with few and with many sentiment words",
    columns=(replace(_SST, measures=_SUBSETS),),
    lines=(
        (rows.ROBERTA, "55.61 53.52"),
        (rows.NO_EF_LS, "58.20 54.49"),
        (rows.SENTILARE, "59.72 56.45"),
    ),
    baselines=_against(rows.ROBERTA, rows.NO_EF_LS, rows.SENTILARE),
    notes=("The default knowledge divides the sentences, the same way for every row.",),
)

TABLE_9 = Table(
    title="SentiLARE, Table 9: other backbones",
    columns=_ONE_OF_EACH_TASK,
    lines=(
        (rows.BERT, "53.37 87.68 83.77 76.06 72.59 88.35 80.40"),
        (rows.ON_BERT, "55.64 89.93 86.47 79.62 77.44 91.82 85.21"),
        (rows.ALBERT, "53.67 89.44 84.25 75.96 73.61 89.13 82.18"),
        (rows.ON_ALBERT, "54.75 90.63 86.56 79.17 77.74 91.00 84.27"),
    ),
    baselines=_against(rows.BERT, rows.ON_BERT) | _against(rows.ALBERT, rows.ON_ALBERT),
    notes=("The paper names neither BERT's casing nor ALBERT's version. Ours: uncased, and v2.",),
)

_CORRELATIONS = (Measure("pearson", "Pearson"), Measure("spearman", "Spearman"))
TABLE_11 = Table(
    title="SentiLARE, Table 11: text matching",
    columns=(
        Column("storycloze", "Story Cloze", "storycloze", "multiple-choice", _ACCURACY),
        Column("sick", "SICK entailment", "sick", "pair-classification", _ACCURACY),
        Column("stsb", "STS-B", "stsb", "pair-regression", _CORRELATIONS),
    ),
    lines=(
        (rows.ROBERTA, "90.95 88.22 88.37 87.61"),
        (rows.SENTILARE, "92.47 89.42 89.15 88.50"),
    ),
    baselines=_against(rows.ROBERTA, rows.SENTILARE),
    notes=("The paper gives no settings for these tasks, so the preset is ours.",),
)

TABLE_17 = Table(
    title="SentiLARE, Table 17: a sentence encoder against averaged word vectors",
    columns=_ONE_OF_EACH_TASK,
    lines=(_FULL, (rows.WITH_GLOVE, "57.41 90.66 88.10 81.27 80.07 92.75 86.87")),
    baselines=_against(rows.WITH_GLOVE, rows.SENTILARE),
)


def _without_figures(column: Column) -> Column:
    return replace(column, measures=tuple(replace(m, in_paper=False) for m in column.measures))


# Not in the paper: what its pretraining gains on the user's own backbone and corpus.
CONTROLS = Table(
    title="Label-aware pretraining against its two controls",
    columns=tuple(map(_without_figures, _ONE_OF_EACH_TASK)),
    lines=((rows.NOT_PRETRAINED, ""), (rows.PLAIN_MLM, ""), (rows.LABEL_AWARE, "")),
    baselines=_against(rows.NOT_PRETRAINED, rows.PLAIN_MLM, rows.LABEL_AWARE),
    notes=("That the rows share one backbone, corpus and number of steps is not checked.",),
)
