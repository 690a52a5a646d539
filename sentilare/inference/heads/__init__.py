"""The heads: for each kind of output, its targets, its loss, and how its logits are decoded."""

from importlib import import_module

from sentilare.inference.heads.head import Head
from sentilare.inference.spec import ModelSpec
from sentilare.tasks import TASKS


def head_class(name: str | None) -> type[Head]:
    """Import a head by its name in the table of tasks."""
    module, _, attribute = str(name).partition(":")
    kind: type[Head] = getattr(import_module(module, __name__), attribute)
    return kind


def heads_of(spec: ModelSpec, pooling: str | None = None) -> dict[str, Head]:
    """Build a model's heads, by task. `pooling` is its backbone's `classifier_pooling`."""
    heads = {}
    for name, head in spec.heads.items():
        task = TASKS[name]
        if name == spec.task:  # Most families' own classifiers read only the first token.
            heads[name] = head_class(task.head)(name, head, first_token=pooling != "mean")
        else:
            heads[name] = head_class(task.joint_head)(name, head, weight=task.joint_weight)
    return heads
