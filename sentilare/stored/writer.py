"""Writes a model folder."""

import tempfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from safetensors.torch import save_file
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from sentilare.errors import SentilareError
from sentilare.files import folder_digests, write_json
from sentilare.inference.aspect_vectors import AspectVectors
from sentilare.inference.spec import CHECKPOINTS, HEADER, LOGS
from sentilare.knowledge.annotator import Annotator
from sentilare.knowledge.encoder import SentenceEncoder, check_probe
from sentilare.models.knowledge_model import KnowledgeModel
from sentilare.stored.folder import ENCODER, GLOVE, KNOWLEDGE, OWN_WEIGHTS, STOCK_WEIGHTS
from sentilare.stored.header import MODEL, ModelHeader
from sentilare.stored.output import check_free, claim

_RUN_FILES = (f"{CHECKPOINTS}/run.json", f"{LOGS}/metrics.jsonl", f"{LOGS}/curves.png")
_STOCK = "transformer."


class ModelWriter:
    """Writes a trained model. It is made first, so that nothing can stop it once training ends."""

    def __init__(
        self,
        folder: Path,
        tokenizer: PreTrainedTokenizerBase,
        annotator: Annotator,
        vectors: AspectVectors | None = None,
    ) -> None:
        self._folder, self._tokenizer, self._vectors = folder, tokenizer, vectors
        self._annotator, self._pack = annotator, annotator.pack
        check_free(folder, [*self._names(), *_RUN_FILES, f"{LOGS}/tensorboard/"])

    def prepare(self) -> int:
        """Fetch all but the weights, and return about how many bytes that will take."""
        size = 2 * len(self._tokenizer.backend_tokenizer.to_str())
        if not self._pack.is_built_in:
            size += sum((self._pack.folder / name).stat().st_size for name in self._pack.file_names)
        if self._encoder:
            size += sum(parameter.nbytes for parameter in self._encoder.model.parameters())
        return size + (self._vectors.vectors.nbytes if self._vectors else 0)

    def write(self, model: KnowledgeModel, weights: Mapping[str, Tensor]) -> None:
        """Write the model's files, and last the header, so a folder that has one is complete.

        `weights` are whole and in float32, which under ZeRO the model's own are not.
        """
        with claim(self._folder) as folder:
            with folder.staging(last=HEADER) as stage:
                self._write_files(stage, model, weights)
                digests = folder_digests(stage)
                write_json(stage / HEADER, MODEL.to_json(ModelHeader(model.spec, digests)))
                for name in digests:  # safetensors writes its files for their owner alone.
                    (stage / name).chmod((stage / HEADER).stat().st_mode)
            for part in (KNOWLEDGE, ENCODER, GLOVE):  # An earlier model may have had more.
                folder.remove(part, keep=digests)

    def _names(self) -> list[str]:
        """List the files that `write` will make."""
        names = [HEADER, STOCK_WEIGHTS, OWN_WEIGHTS, "config.json", *[GLOVE] * bool(self._vectors)]
        with tempfile.TemporaryDirectory() as trial:
            self._tokenizer.save_pretrained(trial)
            names += (path.name for path in Path(trial).iterdir())
        if not self._pack.is_built_in:
            names += (f"{KNOWLEDGE}/{name}" for name in self._pack.file_names)
        if self._needs_encoder:
            # Its files' names are known only once it is loaded, so any may be in the way.
            held = (self._folder / ENCODER).rglob("*")
            names += (path.relative_to(self._folder).as_posix() for path in held if path.is_file())
            names.append(f"{ENCODER}/")
        return names

    @property
    def _needs_encoder(self) -> bool:
        return bool(self._annotator.identity.encoder) and not self._pack.has_encoder

    def _write_files(
        self, stage: Path, model: KnowledgeModel, weights: Mapping[str, Tensor]
    ) -> None:
        stock = {k.removeprefix(_STOCK): v for k, v in weights.items() if k.startswith(_STOCK)}
        own = {k: v for k, v in weights.items() if not k.startswith(_STOCK)}
        save_file(stock, stage / STOCK_WEIGHTS, {"format": "pt"})
        save_file(own, stage / OWN_WEIGHTS)
        model.transformer.config.architectures = [type(model.transformer).__name__]
        model.transformer.config.save_pretrained(stage)
        self._tokenizer.save_pretrained(stage)
        if not self._pack.is_built_in:
            self._pack.copy_to(stage / KNOWLEDGE)
        if self._encoder:
            self._encoder.save(stage / ENCODER)
        if self._vectors:
            self._vectors.save(stage / GLOVE)

    @cached_property
    def _encoder(self) -> SentenceEncoder | None:
        """Load the sentence encoder, if the attention needs one and the pack does not hold it."""
        if not self._needs_encoder:
            return None
        source = str(self._annotator.encoder_copy or self._pack.encoder_source)
        try:
            encoder = SentenceEncoder(source, device="cpu")
        except SentilareError as error:
            raise SentilareError(
                f"{error}\nThe finished model carries this encoder. Without a network, copy it "
                "into this machine's Hugging Face cache."
            ) from error
        check_probe(encoder, self._pack.probe, source)
        return encoder
