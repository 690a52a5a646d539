"""Writes a model folder."""

import tempfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from safetensors.torch import save_file
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from sentilare.errors import SentilareError
from sentilare.files import (
    folder_digests,
    write_json,
)
from sentilare.inference.aspect_vectors import AspectVectors
from sentilare.inference.spec import HEADER
from sentilare.knowledge.annotator import Annotator
from sentilare.knowledge.encoder import SentenceEncoder, check_probe
from sentilare.models.knowledge_model import KnowledgeModel
from sentilare.stored.folder import ENCODER, GLOVE, KNOWLEDGE, OWN_WEIGHTS, STOCK_WEIGHTS
from sentilare.stored.header import FORMAT, VERSION

_STOCK = "transformer."


class ModelWriter:
    """Made before training, which then cannot end for want of something that the folder needs."""

    def __init__(
        self,
        folder: Path,
        tokenizer: PreTrainedTokenizerBase,
        annotator: Annotator,
        vectors: AspectVectors | None = None,
    ) -> None:
        self._folder, self._tokenizer, self._vectors = folder, tokenizer, vectors
        self._annotator, self._pack = annotator, annotator.pack

    def prepare(self) -> int:
        """Fetch all but the weights, and return about how many bytes that will take."""
        size = 2 * len(self._tokenizer.backend_tokenizer.to_str())
        if not self._pack.is_built_in:
            size += sum((self._pack.folder / name).stat().st_size for name in self._pack.file_names)
        if self._encoder:
            size += sum(parameter.nbytes for parameter in self._encoder.model.parameters())
        return size + (self._vectors.vectors.nbytes if self._vectors else 0)

    def write(self, model: KnowledgeModel, weights: Mapping[str, Tensor]) -> None:
        """`weights` are whole and in float32, which under ZeRO the model's own are not.

        The header comes last, so a folder that has one is complete.
        """
        folder = self._folder
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".tmp-", dir=folder) as temporary:
            stage = Path(temporary)
            self._write_files(stage, model, weights)
            digests = folder_digests(stage)
            (folder / HEADER).unlink(missing_ok=True)
            for name in digests:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (stage / name).replace(folder / name)
        # The oldest that can hold it.
        version = VERSION if model.spec.is_joint or model.spec.annotator.cleans else 1
        header = {"format": FORMAT, "version": version, "model": model.spec.to_json()}
        write_json(folder / HEADER, {**header, "files": digests})
        for name in digests:  # safetensors writes its files for their owner alone.
            (folder / name).chmod((folder / HEADER).stat().st_mode)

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
        """The sentence encoder, where the attention needs one and the pack does not hold it."""
        if not self._annotator.identity.encoder or self._pack.has_encoder:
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
