"""SetFit's ABSA on a few labelled sentences, by the joint F1 that `evaluate` reports.

    python benchmarks/setfit_absa.py TRAIN TEST [--steps 150]

It needs setfit, spacy and spaCy's en_core_web_lg, which are no dependencies of ours.
"""

import json
import tempfile

import tyro
from datasets import Dataset
from setfit import AbsaModel, AbsaTrainer, TrainingArguments

from sentilare.knowledge.identity import DEFAULT_ENCODER
from sentilare.readers.labelled import read_labelled
from sentilare.readers.options import LabelOptions
from sentilare.records import Labelled, Span, label_probabilities
from sentilare.tasks import TERM_POLARITY, TERMS
from sentilare_eval.metrics.scoring import JudgedSpan, joint_f1


def main(train: str, test: str, /, steps: int = 150, spacy_model: str = "en_core_web_lg") -> None:
    """`steps` are for each of its two encoders. An epoch of all its pairs would take hours."""
    model = AbsaModel.from_pretrained(DEFAULT_ENCODER, spacy_model=spacy_model)
    rows = [row for given in read_labelled(train, LabelOptions()) for row in _setfit_rows(given)]
    with tempfile.TemporaryDirectory() as scratch:
        settings = TrainingArguments(scratch, max_steps=steps, save_strategy="no", report_to="none")
        AbsaTrainer(model, args=settings, train_dataset=Dataset.from_list(rows)).train()

    # Its `predict` gives no offsets, so these are the three steps that it takes.
    sentences = list(read_labelled(test, LabelOptions()))
    docs, nouns = model.aspect_extractor([sentence.text for sentence in sentences])
    terms = model.aspect_model(docs, nouns)
    answers = zip(sentences, docs, terms, model.polarity_model(docs, terms), strict=True)
    gold, found = [], []
    for sentence, doc, found_terms, polarities in answers:
        gold.append(_judged(sentence))
        conflicts = set(label_probabilities(sentence.tasks[TERMS][0])) - {
            Span(*g[:2]) for g in gold[-1]
        }
        spans = (Span(doc[words].start_char, doc[words].end_char) for words in found_terms)
        pairs = zip(spans, map(str, polarities), strict=True)
        found.append({(s.start, s.end, polarity) for s, polarity in pairs if s not in conflicts})
    print(json.dumps(joint_f1(gold, found)))


def _judged(sentence: Labelled) -> set[JudgedSpan]:
    terms = sentence.tasks[TERM_POLARITY]
    return {(term.span.start, term.span.end, str(term.label)) for term in terms if term.span}


def _setfit_rows(sentence: Labelled) -> list[dict[str, object]]:
    text = sentence.text
    return [
        {"text": text, "span": text[start:end], "label": label}
        | {"ordinal": sum(text.startswith(text[start:end], at) for at in range(start))}
        for start, end, label in sorted(_judged(sentence))
    ]


if __name__ == "__main__":
    tyro.cli(main)
