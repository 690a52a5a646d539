"""One head for each kind of output. A new kind is a file here and a row in `sentilare.tasks`."""

from importlib import import_module

from sentilare.inference.spec import ModelSpec
from sentilare.models.heads.head import Head
from sentilare.tasks import TASKS


def head_class(kind: str) -> type[Head]:
    head: type[Head] = import_module(f"{__name__}.{kind}").HEAD
    return head


def heads_of(spec: ModelSpec) -> dict[str, Head]:
    """By task, and as yet without their classifiers."""
    return {
        name: head_class((spec.is_joint and TASKS[name].joint_output) or TASKS[name].output)(head)
        for name, head in spec.task_heads.items()
    }
