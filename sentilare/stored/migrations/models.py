"""Lifts the model headers of versions 1 and 2."""

from typing import Any


def lift(header: dict[str, Any], version: int) -> dict[str, Any]:
    """Give a model's header today's form."""
    return header | {"model": with_heads(header["model"])}


def with_heads(spec: dict[str, Any]) -> dict[str, Any]:
    """Move a single task's labels, which stood among the model's own fields, into its head."""
    lifted = dict(spec)
    head = {
        "labels": lifted.pop("labels"),
        "categories": lifted.pop("categories"),
        "temperature": lifted.pop("temperature", 1.0),
    }
    return {"heads": {spec["task"]: head} if spec["task"] else {}} | lifted
