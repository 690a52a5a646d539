"""The flags and Python names that release 2 documents, which every later release keeps."""

import inspect
import re
from contextlib import suppress

import pytest

import sentilare
from sentilare_cli.main import main

READING = "format text-field rating-field encoding"
LABELS = f"{READING} label-field category-field ignore-label offsets"
SHARDS = "workers address shard-rows"
KNOWLEDGE = "attention knowledge fast annotator"
REPORT = "title min-confidence themes date-format group-by date-field json"
SCHEDULE = (
    "base out epochs max-steps batch-size micro-batch-size learning-rate warmup-steps max-length "
    "ds-config"
)
TRAINING = (
    f"{SCHEDULE} weight-decay max-grad-norm seed save-every keep eval-every log-every "
    "stall-timeout compile activation-checkpointing restart json"
)
FLAGS = {
    "demo": "out",
    "doctor": "json gpus address",
    "learn": f"{LABELS} json out labels base teacher-base effort ds-config",
    "suggest": f"{LABELS} json model out count labels",
    "annotate": f"{KNOWLEDGE} json explain",
    "knowledge build": "json out encoder sentiwordnet all-senses no-gloss-text tagger reviews",
    "knowledge train-tagger": "json out dev dev-prefix",
    "prep": f"{READING} {KNOWLEDGE} {SHARDS} out max-rejected json",
    "inspect": "json",
    "pretrain": f"{TRAINING} data variant early-fusion mask-polar mask-other random-tables long "
    "held-out",
    "finetune": f"{LABELS} {TRAINING} task train dev test preset train-size none-class "
    "only-with-terms no-mark-mention model il-layers il-mode glove",
    "distill": f"{READING} {SHARDS} {TRAINING} teacher labels dev test int8 revise ranks",
    "evaluate": f"{LABELS} int8 json",
    "predict": f"{LABELS} int8",
    "analyze": f"{READING} {SHARDS} {REPORT} model out keep-column int8",
    "report": REPORT,
    "explain": "model out",
    "reproduce": f"{SCHEDULE} data rows columns seeds glove train-size baseline split keep-models "
    "finished-only dry-run",
    "export": "out onnx",
    "import-original": "out",
}
PARAMETERS = {
    "annotate": "text attention knowledge fast annotator",
    "load": "device int8",
    "Analyzer": "device int8",
    "analyze": "reviews models",
    "read_reviews": "format text_field rating_field label_field encoding group_by",
    "Analysis": "id text rating group sentiment confidence aspects categories error sentences row "
    "date kept",
    "Annotation": "text words sentence_start",
    "Aspect": "term start end polarity confidence",
    "Category": "category polarity confidence",
    "Example": "text span category target pair choices",
    "Prediction": "label confidence probabilities aspects categories",
    "Rejected": "file line cause",
    "Review": "id text rating group date kept",
    "Sentence": "start end sentiment confidence",
    "Span": "start end",
    "Word": "text start end pos polarity",
}


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(command, capsys):
    with suppress(SystemExit):
        main([*command.split(), "--help"])
    plain = re.sub(r"\x1b\[[0-9;]*m", "", capsys.readouterr().out)
    offered = re.findall(r"(?:^.{2}|, )--([\w-]+)", plain, re.MULTILINE)
    assert set(FLAGS[command].split()) - set(offered) == set()


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_python_name_keeps_its_parameters(name):
    assert name in sentilare.__all__
    offered = inspect.signature(getattr(sentilare, name)).parameters
    assert set(PARAMETERS[name].split()) - set(offered) == set()


def test_a_mistake_in_the_input_raises_the_public_error(tmp_path):
    assert "SentilareError" in sentilare.__all__
    with pytest.raises(sentilare.SentilareError, match="missing"):
        sentilare.load(tmp_path / "missing")
