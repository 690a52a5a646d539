"""Writes a plan as Markdown: its list of runs, or its results beside the paper's."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from sentilare.flags import flag
from sentilare.tasks import JOINT
from sentilare_eval.metrics.measures import Scores
from sentilare_eval.metrics.statistics import mean_interval, p_value, paired_p_value, summarize
from sentilare_training.reproduce.bases import departure, read_spec
from sentilare_training.reproduce.layout import Column, Measure, TableRow
from sentilare_training.reproduce.plan import TablePlan
from sentilare_training.reproduce.records import read_scores

BySeed = dict[int, Scores]

_MEAN_OF_HEADS = Measure("mean_score", "Mean of the heads", in_paper=False)
_OF_ALL_HEADS = ("joint_f1", "triplet_f1")


def runs_markdown(plan: TablePlan) -> str:
    lines = []
    for run in plan.runs:
        training, status = run.config.training, "finished" if run.record.exists() else "to run"
        lines.append([run.column.name, run.row.name, training.base, str(training.seed), status])
    waiting = sum(status == "to run" for *_, status in lines)
    blocks = [f"# {plan.table.title}", f"{waiting} of {len(plan.runs)} runs are still to do."]
    if lines:
        blocks.append(_grid(["Column", "Row", "Base", "Seed", "Status"], lines))
    if others := [row.name for row in plan.table.rows if row.on_request and row not in plan.rows]:
        blocks.append(f"Further rows, run when --rows names them: {', '.join(others)}.")
    return "\n\n".join([*blocks, *_notes(plan), *_not_run(plan)]) + "\n"


def results_markdown(plan: TablePlan) -> str:
    scores: dict[str, dict[str, BySeed]] = defaultdict(lambda: defaultdict(dict))
    for run in plan.runs:
        if run.record.exists():
            by_seed = scores[run.column.name][run.row.name]
            by_seed[run.config.training.seed] = read_scores(run.record, plan.config.split)
    blocks = [
        f"# {plan.table.title}",
        f"Scores on {plan.config.split} in percent: mean ± sample standard deviation over seeds. "
        "p is from a two-sided t-test against the row's baseline. It is Welch's, or paired by seed "
        "where a seed draws a sample to train on.",
        *_answers(plan, scores),
    ]
    for column in plan.columns:
        blocks.append(f"## {column.title} (`{column.name}`)")
        blocks.append(_column_grid(plan, column, scores[column.name]))
    return "\n\n".join([*blocks, *_notes(plan), *_not_run(plan)]) + "\n"


def _answers(plan: TablePlan, scores: dict[str, dict[str, BySeed]]) -> list[str]:
    table = plan.table
    lines = [
        [question, *(_gain(row, baseline, pool, scores) for pool in table.pools.values())]
        for question, (row, baseline) in table.questions.items()
    ]
    how = "Each is a mean gain in points, with its 95% interval over the seeds."
    if plan.config.split == "dev":
        how += " A joint model's score is the mean of its heads, which also chose its best step."
    return ["## Answers", how, _grid(["Question", *table.pools], lines)] if lines else []


def _gain(
    row: str, baseline: str, pool: Sequence[Column], scores: dict[str, dict[str, BySeed]]
) -> str:
    """Average a gain over columns, for the seeds that both rows have finished in all of them."""
    pairs = [(c, scores[c.name][row], scores[c.name][baseline]) for c in pool]
    seeds = set.intersection(*(ours.keys() & theirs.keys() for _, ours, theirs in pairs))
    gains = [
        100
        * fmean(_overall(c, ours[seed]) - _overall(c, theirs[seed]) for c, ours, theirs in pairs)
        for seed in seeds
    ]
    if not gains:
        return "not run"
    ends = mean_interval(gains)
    return f"{fmean(gains):+z.1f}" + (f" ({ends[0]:+z.1f} to {ends[1]:+z.1f})" if ends else "")


def _overall(column: Column, run: Scores) -> float:
    """Average a run's measures. Dev scores a joint model's heads apart, and has its own mean."""
    measures = [_MEAN_OF_HEADS] if _MEAN_OF_HEADS.key in run else column.measures
    return fmean(run[measure.key] for measure in measures)


def _shown(column: Column, split: str) -> Sequence[Measure]:
    """Give a column's measures. Dev has none of those that a joint model's heads earn together."""
    if split == "test" or column.task != JOINT:
        return column.measures
    return [_MEAN_OF_HEADS, *(m for m in column.measures if m.key not in _OF_ALL_HEADS)]


def _column_grid(plan: TablePlan, column: Column, scores: dict[str, BySeed]) -> str:
    figures, measures = plan.table.figures(), _shown(column, plan.config.split)
    # The papers' figures are for test sets.
    quoted = [m for m in column.measures if m.in_paper and plan.config.split == "test"]
    header, lines = ["Model", "Seeds"], []
    for measure in measures:
        header += [measure.title, "Paper"] if measure in quoted else [measure.title]
    for row in plan.rows:
        if not (row.start or quoted):
            continue
        runs, baseline = scores[row.name], _baseline(plan, row)
        seeds = str(len(runs) or "not run") if row.start else "quoted"
        line = [row.title + (" †" if _departure(plan, row) else ""), seeds]
        for measure in measures:
            theirs = scores[baseline] if baseline else {}
            line.append(_cell(measure, runs, theirs, _paired(plan, column)))
            if measure in quoted:
                line.append(figures.get((row.name, column.name, measure.key), "-"))
        lines.append(line)
    return _grid(header, lines)


def _paired(plan: TablePlan, column: Column) -> bool:
    """Say whether the t-test pairs the runs by seed.

    A seed draws the same sample for every row, and samples differ more than runs on one do.
    """
    return plan.config.train_size is not None or "train_size" in column.settings


def _cell(measure: Measure, runs: BySeed, baseline: BySeed, paired: bool) -> str:
    values, theirs = (
        {seed: run[measure.key] for seed, run in side.items() if run.get(measure.key) is not None}
        for side in (runs, baseline)
    )
    if not values:
        return "-"
    summary = summarize([*values.values()])
    # Counts and majorities are facts of the data, which no seed changes.
    if measure.key.startswith("examples"):
        return f"{summary.mean:.0f}"
    cell = f"{100 * summary.mean:.2f}"
    if summary.deviation is not None and not measure.key.startswith("majority"):
        cell += f" ± {100 * summary.deviation:.2f}"
    if paired:
        p = paired_p_value([values[seed] - theirs[seed] for seed in values if seed in theirs])
    else:
        p = p_value([*values.values()], [*theirs.values()])
    if p is not None:
        cell += " (p < 0.001)" if p < 0.001 else f" (p = {p:.3f})"
    return cell if len(values) == len(runs) else f"{cell}, defined in {len(values)}"


def _baseline(plan: TablePlan, row: TableRow) -> str | None:
    name = plan.config.baseline or plan.table.baselines.get(row.name)
    return name if name != row.name and name in plan.bases else None


def _departure(plan: TablePlan, row: TableRow) -> str | None:
    base = plan.bases.get(row.name)
    return departure(row.start, base) if row.start and base else None


def _notes(plan: TablePlan) -> list[str]:
    notes = [_model_note(plan, row) for row in plan.rows if row.name in plan.bases]
    starts = [row.start for row in plan.rows if row.start and row.name in plan.bases]
    if any(start.recipe and start.backbone for start in starts):
        notes.append(
            "The paper pretrains for an epoch on 6,685,900 Yelp reviews. What the models here "
            "were pretrained on, and for how long, is not checked."
        )
    if changed := plan.changed_settings():
        flags = " ".join(f"{flag(name)} {value}" for name, value in changed.items())
        notes.append(f"**Not the paper's setting:** `{flags}`.")
    if glove := next((run.inputs["glove"] for run in plan.runs if "glove" in run.inputs), None):
        notes.append(f"GloVe is `{glove.name}`. The paper's is the 300-wide one of Wikipedia 2014.")
    notes += [*(row.note for row in plan.rows if row.note), *plan.table.notes]
    return ["## Notes", "\n".join(f"- {note}" for note in notes)] if notes else []


def _model_note(plan: TablePlan, row: TableRow) -> str:
    base = plan.bases[row.name]
    note = f"{row.title} (`{row.name}`) starts from `{base.name}`"
    if (spec := read_spec(base)) and spec.polarity:
        encoder = (spec.annotator.encoder or "no encoder@").rpartition("@")[0]
        note += f", with `{spec.annotator.attention}` attention and {encoder}"
    note += "."
    if difference := _departure(plan, row):
        note += f" † **Not the paper's setting:** {difference}."
    if baseline := _baseline(plan, row):
        note += f" Its baseline is `{baseline}`."
    return note


def _not_run(plan: TablePlan) -> list[str]:
    blocks = [f"The column `{name}`: {cause}" for name, cause in plan.unread.items()]
    for row in plan.rows:
        if row.start and row.name in plan.lacking:
            need = f"{row.title} (`{row.name}`) needs `{plan.lacking[row.name]}`."
            commands = "\n".join(row.start.recipe)
            blocks.append(f"{need} To make it:\n\n```sh\n{commands}\n```" if commands else need)
    return ["## Not run", *blocks] if blocks else []


def _grid(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    """Lay out a Markdown table, padded so that it reads in a terminal as well."""
    cells = [header, *lines]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells)
