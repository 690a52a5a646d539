"""Every model's step on the `meta` device, which stands in for a GPU that CI does not have."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import toy_tasks
from sentilare.flags import configure
from sentilare.models.batch import on_device
from sentilare.tasks import TASKS
from sentilare_training.config import FinetuneConfig, PretrainConfig
from sentilare_training.engine.ranks import join_ranks
from sentilare_training.finetune import read_dataset
from sentilare_training.objectives.finetuning import Finetuning
from sentilare_training.objectives.masked_lm import MaskedPretraining
from support import write_lines
from tiny_models import FAMILIES

META = torch.device("meta")
_SYNCS = ("_local_scalar_dense", "nonzero", "masked_select", "unique", "is_nonzero", "equal")
_ONE_DTYPE = ("mm", "convolution", "layer_norm", "attention", "linear", "dot")


class LikeCuda(TorchDispatchMode):
    """Refuses what CUDA would, and what would make the host wait for the device."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name = function.overloadpacket.__name__
        tensors = [one for one in tree_leaves((args, kwargs)) if isinstance(one, torch.Tensor)]
        if any(one.is_meta for one in tensors):
            masks = name.startswith("index") and any(one.dtype == torch.bool for one in tensors)
            leaves = (kwargs or {}).get("device", META) != META
            assert not (name in _SYNCS or masks or leaves), f"host sync in {name}"
            assert all(one.is_meta or not one.ndim for one in tensors), f"mixed devices in {name}"
            if name.endswith(_ONE_DTYPE):
                kinds = {one.dtype for one in tensors if one.is_floating_point()}
                assert len(kinds) == 1, f"mixed dtypes in {name}"
        return function(*args, **(kwargs or {}))


def check_step(job, dtype):
    model = job.model.to(META, dtype).train()
    batch = on_device(job.objective().batches(0)[0], META)
    with LikeCuda():
        loss = model(batch).loss
        loss.backward()
    assert loss.dtype == torch.float32
    assert {p.grad.dtype for p in model.parameters() if p.grad is not None} == {dtype}


def finetuning(task, base, folder, **settings):
    rows = toy_tasks.rows(task, 30)
    rows = toy_tasks.with_opinions(rows) if task == "joint" else rows
    train = write_lines(folder / "train.jsonl", rows)
    config = configure(
        FinetuneConfig, task=task, train=train, base=str(base), out=folder, **settings
    )
    return Finetuning(config, read_dataset(config), join_ranks())


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda half: half.sum().item(), "host sync"),
        (lambda half: half[half > 0], "host sync"),
        (lambda half: half.cpu(), "host sync"),
        (lambda half: half.index_select(0, torch.from_numpy(np.zeros(1, int))), "mixed devices"),
        (lambda half: half @ half.float(), "mixed dtypes"),
    ],
)
def test_the_check_finds_each_kind_of_fault(fault, message):
    with LikeCuda(), pytest.raises(AssertionError, match=message):
        fault(torch.ones(2, 2, device=META, dtype=torch.float16))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("family", FAMILIES)
def test_pretraining_and_a_joint_model(family, dtype, tiny, corpus, tmp_path):
    base = tiny(family, dropout=0.1)
    config = configure(PretrainConfig, data=corpus, base=str(base), out=tmp_path, batch_size=8)
    check_step(MaskedPretraining(config, join_ranks()), dtype)
    check_step(finetuning("joint", base, tmp_path), dtype)


@pytest.mark.parametrize("task", [name for name, task in TASKS.items() if task.head])
def test_every_task_with_knowledge(task, pretrained, tmp_path):
    check_step(finetuning(task, pretrained, tmp_path), torch.float16)


@pytest.mark.parametrize("task", ["sentiment", "aspect-extraction"])
@pytest.mark.parametrize("family", FAMILIES[1:])
def test_each_familys_own_classifiers(family, task, tiny, tmp_path):
    check_step(finetuning(task, tiny(family, dropout=0.1), tmp_path), torch.float16)


@pytest.mark.parametrize("layers", ["frozen", "top-five"])
def test_bert_il(layers, tiny, tmp_path):
    glove = tmp_path / "glove.txt"
    glove.write_text("".join(f"{word} 0.1 0.2 0.3\n" for word in toy_tasks.THINGS))
    settings = {"model": "bert-il", "il_layers": layers, "il_mode": "compare", "glove": str(glove)}
    check_step(finetuning("aspect-polarity", tiny(layers=7), tmp_path, **settings), torch.float16)
