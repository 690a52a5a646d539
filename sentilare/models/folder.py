"""The model folder: everything that a model needs, wherever it is moved."""

import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import (
    AutoModel,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    PreTrainedTokenizerBase,
)

from sentilare.errors import SentilareError
from sentilare.files import (
    file_digest,
    folder_digests,
    json_digest,
    parse_header,
    verify_digests,
    write_json,
)
from sentilare.knowledge.annotator import Annotator
from sentilare.knowledge.encoder import SentenceEncoder, check_probe
from sentilare.knowledge.pack import Pack
from sentilare.models import backbone
from sentilare.models.aspect_vectors import AspectVectors
from sentilare.models.bert_il import BertIl
from sentilare.models.decoding import output_kind, output_size
from sentilare.models.knowledge_model import KnowledgeModel
from sentilare.models.la_mlm import LabelAwareMLM
from sentilare.models.spec import HEADER, ModelSpec
from sentilare.models.task_model import TaskModel

FORMAT, VERSION = "sentilare model", 1
STOCK_WEIGHTS, OWN_WEIGHTS = "model.safetensors", "sentilare.safetensors"
KNOWLEDGE, ENCODER, GLOVE = "knowledge", "encoder", "glove.npz"
_STOCK = "transformer."
_SHORTEST_SEQUENCE = 8


def read_header(folder: Path) -> tuple[ModelSpec, dict[str, str]]:
    """What the model is, and the digests of its files."""
    path = folder / HEADER
    if not path.is_file():
        raise SentilareError(
            f"{folder} is not a model folder: it has no {HEADER}. "
            "Give the --out of a training run that has finished."
        )
    header = parse_header(path.read_bytes(), path, FORMAT, VERSION)
    try:
        return ModelSpec.from_json(header["model"]), dict(header["files"])
    except (KeyError, TypeError, ValueError) as error:
        raise SentilareError(f"{path} is damaged. Copy the model again.") from error


@dataclass(frozen=True, kw_only=True)
class Source:
    """A model to load or to build on: one of our folders, or any plain backbone."""

    name: str
    spec: ModelSpec
    annotator: Annotator
    digests: dict[str, str]
    """Of the folder's files. Empty for a backbone that is not ours."""

    @classmethod
    def open(cls, folder: Path) -> Self:
        spec, digests = read_header(folder)
        verify_digests(folder, digests, "Copy the model again.")
        parts = {name.partition("/")[0] for name in digests}
        pack = Pack(folder / KNOWLEDGE if KNOWLEDGE in parts else None)
        encoder = folder.absolute() / ENCODER if ENCODER in parts else None
        annotator = Annotator.matching(spec.annotator, pack, folder, encoder)
        return cls(name=str(folder), spec=spec, annotator=annotator, digests=digests)

    @classmethod
    def of_base(cls, name: str) -> Self:
        if Path(name, HEADER).exists() or Path(name, OWN_WEIGHTS).exists():
            return cls.open(Path(name))
        annotator = Annotator(attention="prior")
        spec = ModelSpec(annotator=annotator.identity)
        return cls(name=name, spec=spec, annotator=annotator, digests={})

    def fingerprint(self) -> str:
        """A folder's content, wherever it lies, or else the name on the hub."""
        folder = Path(self.name)
        if self.digests or not folder.is_dir():
            return json_digest(self.digests) if self.digests else self.name
        return json_digest(
            {path.name: file_digest(path) for path in folder.iterdir() if path.is_file()}
        )

    def checked_length(self, asked: int | None, preset: int) -> int:
        longest = backbone.longest_sequence(backbone.load_config(self.name))
        if asked and not _SHORTEST_SEQUENCE <= asked <= longest:
            raise SentilareError(
                f"--max-length must be from {_SHORTEST_SEQUENCE} to {longest} for {self.name}."
            )
        return asked or min(preset, longest)

    def own_weights(self) -> dict[str, Tensor]:
        """All but the stock transformer's."""
        return load_file(Path(self.name, OWN_WEIGHTS)) if self.digests else {}

    def vectors(self) -> AspectVectors | None:
        return AspectVectors.load(Path(self.name, GLOVE)) if GLOVE in self.digests else None


def task_model(source: Source, spec: ModelSpec, *, trained: bool) -> TaskModel:
    """`trained` keeps the source's head. Otherwise only its encoder and knowledge carry over."""
    model: TaskModel
    if spec.bert_il:
        model = BertIl(backbone.load_transformer(AutoModel, source.name), spec)
    else:
        tagging = output_kind(spec) == "tags"
        auto = AutoModelForTokenClassification if tagging else AutoModelForSequenceClassification
        transformer = backbone.load_transformer(auto, source.name, num_labels=output_size(spec))
        model = TaskModel(transformer, spec)
        if not trained:
            _reset(transformer.get_submodule("classifier"))
    weights = source.own_weights()
    model.load_weights({k: v for k, v in weights.items() if trained or k.startswith("tables.")})
    return model


def pretraining_model(source: Source, spec: ModelSpec, targets: set[str]) -> LabelAwareMLM:
    model = LabelAwareMLM(
        backbone.load_transformer(AutoModelForMaskedLM, source.name), spec, targets
    )
    weights = {k: v for k, v in source.own_weights().items() if k.startswith(("tables.", "heads."))}
    if "tables.rating.weight" in weights and source.spec.ratings != spec.ratings:
        # On another scale only "unknown" keeps its meaning, so every row starts from that one.
        unknown = weights["tables.rating.weight"][-1:]
        weights = {name: value for name, value in weights.items() if ".rating." not in name}
        weights["tables.rating.weight"] = unknown.expand(len(spec.ratings) + 1, -1)
    model.load_weights(weights)
    return model


def save_model(
    folder: Path,
    model: KnowledgeModel,
    weights: Mapping[str, Tensor],
    *,
    tokenizer: PreTrainedTokenizerBase,
    annotator: Annotator,
    vectors: AspectVectors | None = None,
) -> None:
    """`weights` are whole and in float32, which under ZeRO the model's own are not.

    The header comes last, so a folder that has one is complete.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".tmp-", dir=folder) as temporary:
        stage = Path(temporary)
        stock = {k.removeprefix(_STOCK): v for k, v in weights.items() if k.startswith(_STOCK)}
        save_file(stock, stage / STOCK_WEIGHTS, {"format": "pt"})
        save_file(
            {k: v for k, v in weights.items() if not k.startswith(_STOCK)}, stage / OWN_WEIGHTS
        )
        model.transformer.config.architectures = [type(model.transformer).__name__]
        model.transformer.config.save_pretrained(stage)
        tokenizer.save_pretrained(stage)
        _save_knowledge(stage, annotator)
        if vectors:
            vectors.save(stage / GLOVE)
        digests = folder_digests(stage)
        (folder / HEADER).unlink(missing_ok=True)
        for name in digests:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).replace(folder / name)
    header: dict[str, Any] = {"format": FORMAT, "version": VERSION, "model": asdict(model.spec)}
    write_json(folder / HEADER, {**header, "files": digests})
    for name in digests:  # safetensors writes its files for their owner alone.
        (folder / name).chmod((folder / HEADER).stat().st_mode)


def _save_knowledge(folder: Path, annotator: Annotator) -> None:
    pack = annotator.pack
    if not pack.is_built_in:
        pack.copy_to(folder / KNOWLEDGE)
    if annotator.identity.encoder and not pack.has_encoder:
        source = str(annotator.encoder_copy or pack.encoder_source)
        encoder = SentenceEncoder(source, device="cpu")
        check_probe(encoder, pack.probe, source)
        encoder.save(folder / ENCODER)


def _reset(head: nn.Module) -> None:
    for layer in head.modules():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.02)
            nn.init.zeros_(layer.bias)
