"""`sentilare evaluate`: a model, or a chain of them, against labelled data."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from sentilare.analyzer import TERM_POLARITY, TERMS, Analyzer, find_models
from sentilare.batching import chunks
from sentilare.errors import SentilareError
from sentilare.knowledge.annotator import Annotator
from sentilare.models.spec import HEADER
from sentilare.predictor import Predictor
from sentilare.readers.examples import read_examples, tasks_in
from sentilare.readers.options import ReadOptions
from sentilare.records import Example, Span
from sentilare.tasks import TASKS
from sentilare_eval.metrics import Scores
from sentilare_eval.scoring import JudgedSpan, by_polar_words, joint_f1, score


def evaluate(folder: Path, path: str, options: ReadOptions, *, int8: bool = False) -> Scores:
    if (folder / HEADER).exists() or not folder.is_dir():
        model = Predictor(folder, int8=int8)
        return evaluate_examples(model, _read(model, path, options), path)
    analyzer, labelled = Analyzer.load(find_models([folder]), int8=int8), tasks_in(path, options)
    examples = {
        task: _read(model, path, options)
        for task, model in analyzer.models.items()
        if task in labelled
    }
    if not examples:
        raise SentilareError(f"{path} has no labels for any of the models in {folder}.")
    tasks = {
        task: evaluate_examples(analyzer.models[task], some, path)
        for task, some in examples.items()
    }
    chain = _chain_scores(analyzer, examples) if TERM_POLARITY in examples else {}
    return {"examples": min(map(len, examples.values())), **chain, "tasks": tasks}


def evaluate_examples(model: Predictor, examples: Sequence[Example], place: str) -> Scores:
    if model.labels:
        check_labels(examples, model.labels, place)
    predictions, too_long = model.predict_and_count_long(examples)
    scores = score(model.task, examples, predictions)
    if model.task == "sentiment":
        scores |= by_polar_words(examples, predictions, _polar_words(examples))
    # Other tasks read a long text in windows, and lose none of it.
    cuts = TASKS[model.task].input in ("term", "pair", "choices")
    share = too_long / len(examples)
    return {**scores, "share_too_long": share, "share_cut": share if cuts else 0.0}


def class_names(examples: Iterable[Example]) -> set[str]:
    labels = (example.label for example in examples)
    return {str(name) for one in labels for name in (one if isinstance(one, frozenset) else [one])}


def check_labels(examples: Iterable[Example], known: Collection[str], place: str) -> None:
    if unseen := class_names(examples) - set(known):
        raise SentilareError(
            f"{place} has labels that training never saw: {', '.join(sorted(unseen)[:10])}. "
            f"The model's are: {', '.join(known)}."
        )


def _read(model: Predictor, path: str, options: ReadOptions) -> list[Example]:
    none_class, categories = model.spec.none_class, model.spec.categories
    return read_examples(path, model.task, options, none_class=none_class, categories=categories)


def _polar_words(examples: Sequence[Example]) -> list[int]:
    """By the default knowledge, so that all models share their subsets.

    No encoder is needed: an open word is positive or negative in any context.
    """
    annotator, counts = Annotator(), []
    for some in chunks(examples, 1024):
        tagged = annotator.tag([example.text for example in some])
        counts += np.diff(
            np.append(0, np.cumsum(tagged.polarity != 0))[tagged.words.text_bounds]
        ).tolist()
    return counts


def _chain_scores(analyzer: Analyzer, examples: dict[str, list[Example]]) -> Scores:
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
