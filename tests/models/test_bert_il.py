import pytest
import torch
import transformers

import toy_tasks
from sentilare.flags import configure
from sentilare.readers.benchmarks import Splits
from sentilare.readers.examples import read_examples
from sentilare_training.config import FinetuneConfig
from sentilare_training.data.single_task import single_task_dataset
from sentilare_training.engine.ranks import join_ranks
from sentilare_training.objectives.finetuning import Finetuning
from sentilare_training.objectives.supervised import training_batch
from support import write_lines


@pytest.mark.parametrize("layers", ["frozen", "top-five"])
def test_logits_and_gradients_are_those_of_a_stock_encoder(layers, tiny, tmp_path):
    base, task = tiny("bert", layers=7), "aspect-polarity"
    train = str(write_lines(tmp_path / "train.jsonl", toy_tasks.rows(task, 16)))
    examples = read_examples(train, task)
    settings = {"model": "bert-il", "il_layers": layers, "il_mode": "no-glove"}
    config = configure(
        FinetuneConfig, task=task, train=train, base=str(base), out=tmp_path, **settings
    )
    job = Finetuning(
        config, single_task_dataset(config, Splits(examples, examples, [])), join_ranks()
    )
    model = job.model.eval()
    batch = training_batch(model.tasks, [example for (example,) in job.examples], {task: 1.0})
    ours = model.logits(batch)[task]
    ours.square().sum().backward()

    stock, fields = transformers.AutoModel.from_pretrained(base), []
    for example in examples:
        tokens = job.tokenizer(example.text, return_offsets_mapping=True, return_tensors="pt")
        starts, ends = tokens.pop("offset_mapping")[0].T
        in_term = (ends > example.span.start) & (starts < example.span.end)
        states = stock(**tokens, output_hidden_states=True).hidden_states[-5:]
        fields.append(torch.stack([layer[0, in_term].mean(0) for layer in states]))
    theirs = model.head(torch.stack(fields), None)
    theirs.square().sum().backward()

    torch.testing.assert_close(ours, theirs)
    trained = {n: p for n, p in model.transformer.named_parameters() if p.grad is not None}
    assert {name.split(".")[2] for name in trained} == set("23456" if layers == "top-five" else "")
    for name, parameter in trained.items():
        torch.testing.assert_close(parameter.grad, stock.get_parameter(name).grad)
