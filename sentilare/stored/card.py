"""The model card of an export: what the model is, and code that builds its inputs."""

from collections.abc import Mapping
from pathlib import Path

from jinja2 import StrictUndefined, Template
from transformers import PreTrainedModel

from sentilare.inference.heads.head import Head
from sentilare.inference.spec import ModelSpec
from sentilare.inference.stock_inputs import ROWS_A_SEGMENT
from sentilare.models import backbone

_TEMPLATE = Path(__file__).with_name("model_card.md.j2")


def model_card(spec: ModelSpec, stock: PreTrainedModel, heads: Mapping[str, Head]) -> str:
    """Write the card of an export, as Markdown."""
    template: Template = Template(
        _TEMPLATE.read_text(encoding="utf-8"),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    return template.render(
        spec=spec,
        architecture=type(stock).__name__,
        heads=heads,
        names=_names,
        kind=spec.input,
        knowledge=spec.has_knowledge,
        encoder=(spec.annotator.encoder or "none").partition("@")[0],
        segments=backbone.has_segments(stock.config),
        rows=ROWS_A_SEGMENT,
    )


def _names(labels: tuple[str, ...]) -> str:
    """List labels so that users' text stays inside its code span and its table cell."""
    plain = (" ".join(label.replace("`", "'").replace("|", r"\|").split()) for label in labels)
    return ", ".join(f"`{label}`" for label in plain)
