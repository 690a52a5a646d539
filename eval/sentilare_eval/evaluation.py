"""`sentilare evaluate`: a model, joint or not, or a chain of them, against labelled data."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sentilare.batching import chunks
from sentilare.inference.analyzer import Analyzer
from sentilare.inference.predictor import Known, Predictor
from sentilare.knowledge.annotator import Annotator
from sentilare.readers.options import LabelOptions
from sentilare.records import Example, Span
from sentilare.stored.header import model_folders, read_header
from sentilare.tasks import SENTIMENT, TASKS, TERM_POLARITY, TERMS
from sentilare_eval.gold import Gold, check_labels, read_gold
from sentilare_eval.metrics.measures import Scores
from sentilare_eval.metrics.scoring import JudgedSpan, by_polar_words, joint_f1, score


def evaluate(
    folder: Path, path: str, options: LabelOptions, *, int8: bool = False, gold: Gold | None = None
) -> Scores:
    """`gold` is the file's content, if that has been read."""
    gold = read_gold(folder, path, options) if gold is None else gold
    if model_folders(folder) == [folder] and not read_header(folder)[0].is_joint:
        model = Predictor(folder, int8=int8)
        return evaluate_examples(model, model.task, gold[model.task], path)
    return evaluate_tasks(Analyzer(folder, int8=int8), gold, path)


def evaluate_tasks(analyzer: Analyzer, examples: Mapping[str, list[Example]], place: str) -> Scores:
    """Each task on its own, with polarity on the gold spans, and then terms from end to end."""
    known: Known = {}
    tasks = {
        task: evaluate_examples(analyzer.models[task], task, some, place, known)
        for task, some in examples.items()
    }
    chain = _chain_scores(analyzer, examples) if TERM_POLARITY in examples else {}
    return {"examples": min(map(len, examples.values())), **chain, "tasks": tasks}


def evaluate_examples(
    model: Predictor, task: str, examples: Sequence[Example], place: str, known: Known | None = None
) -> Scores:
    if labels := model.heads[task].labels:
        check_labels(examples, labels, place)
    predictions, too_long = model.predict_and_count_long(examples, task, known)
    scores = score(task, examples, predictions)
    if task == SENTIMENT:
        scores |= by_polar_words(examples, predictions, _polar_words(examples))
    # Other tasks read a long text in windows, and lose none of it.
    cuts = TASKS[task].input in ("term", "pair", "choices") and not model.spec.is_joint
    share = too_long / len(examples)
    return {**scores, "share_too_long": share, "share_cut": share if cuts else 0.0}


def _polar_words(examples: Sequence[Example]) -> list[int]:
    """By one fixed annotator, so that all models, of any release, share their subsets.

    No encoder is needed: an open word is positive or negative in any context.
    """
    annotator, counts = Annotator(version=1), []
    for some in chunks(examples, 1024):
        tagged = annotator.tag([example.text for example in some])
        counts += np.diff(
            np.append(0, np.cumsum(tagged.polarity != 0))[tagged.words.text_bounds]
        ).tolist()
    return counts


def _chain_scores(analyzer: Analyzer, examples: Mapping[str, list[Example]]) -> Scores:
    """Terms that the polarity task drops, those in `conflict`, count neither way."""
    gold: dict[tuple[str | None, str], set[JudgedSpan]] = defaultdict(set)
    for term in examples[TERM_POLARITY]:
        assert term.span
        gold[term.id, term.text].add((term.span.start, term.span.end, str(term.label)))
    sentences = examples[TERMS]
    chain = Analyzer({task: analyzer.models[task] for task in (TERMS, TERM_POLARITY)})
    answers, predicted = [gold[s.id, s.text] for s in sentences], []
    for sentence, right, found in zip(
        sentences, answers, chain.analyze(s.text for s in sentences), strict=True
    ):
        assert isinstance(sentence.label, frozenset)
        dropped = sentence.label - {Span(start, end) for start, end, _ in right}
        kept = (a for a in found.aspects if Span(a.start, a.end) not in dropped)
        predicted.append({(a.start, a.end, str(a.polarity)) for a in kept})
    joint = joint_f1(answers, predicted)
    return {"examples": len(sentences), **joint, "joint_f1": joint["f1"]}
