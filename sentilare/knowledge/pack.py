"""Opens a knowledge pack: a folder with the taggers, the lexicon and an encoder's gloss vectors."""

import gzip
import json
import shutil
from functools import cached_property
from pathlib import Path
from typing import Annotated, get_args

import msgspec

from sentilare.arrays import Array
from sentilare.errors import SentilareError
from sentilare.files import verify_digests
from sentilare.knowledge.identity import DEFAULT_VERSION, TOKENIZERS, Attention, Identity, Version
from sentilare.knowledge.lexicon import Lexicon
from sentilare.knowledge.npz import load_fields
from sentilare.knowledge.screen import Screen
from sentilare.knowledge.tagger import Tagger, TaggerModel
from sentilare.knowledge.tagger_features import NltkFeatures, ReviewFeatures
from sentilare.stored.formats import Format

BUILT_IN = Path(__file__).parent / "built_in"
HEADER, LEXICON, SIGNS, SCREEN = "pack.json", "lexicon.npz", "signs.npz", "screen.npz"
TAGGERS: dict[Version, str] = {1: "tagger.npz", 2: "tagger-2.npz"}
GLOSS_INDEX, GLOSS_TEXT, ENCODER = "glosses.faiss", "glosses.json.gz", "encoder"

_CURE = "Copy or build the knowledge pack again."


class PackHeader(msgspec.Struct):
    """The content of pack.json."""

    encoder: str
    glosses: int
    files: dict[Annotated[str, msgspec.Meta(pattern=r"^(?![/\\]|\w:|.*\.\.[/\\])")], str]
    """Each file's digest. A pack gets copied, so no name may lead out of its folder."""
    probe: list[float]
    """The encoder's vector of the sentence PROBE."""


FORMAT = Format("sentilare knowledge pack", 1, PackHeader)


class Pack:
    """A knowledge pack whose files have been verified. With no folder, it is the built-in one."""

    def __init__(self, folder: Path | str | None = None) -> None:
        self.folder = Path(folder or BUILT_IN).absolute()
        path = self.folder / HEADER
        if not path.is_file():
            raise SentilareError(
                f"{self.folder} is not a knowledge pack: it has no {HEADER}. "
                "Make one with `sentilare knowledge build`."
            )
        header = FORMAT.read(path.read_bytes(), path, _CURE)
        self.encoder_name, self.glosses = header.encoder, header.glosses
        self.probe, self.digests = header.probe, header.files
        verify_digests(self.folder, self.digests, _CURE)

    @property
    def is_built_in(self) -> bool:
        return self.folder == BUILT_IN.absolute()

    @property
    def has_encoder(self) -> bool:
        """Say whether the pack holds its encoder, as it does unless that is from the model hub."""
        return any(name.startswith(f"{ENCODER}/") for name in self.digests)

    @property
    def encoder_source(self) -> str:
        return str(self.folder / ENCODER) if self.has_encoder else self.encoder_name

    @property
    def file_names(self) -> list[str]:
        return [*self.digests, HEADER]

    def identity(
        self, attention: Attention, fast: bool = False, version: Version = DEFAULT_VERSION
    ) -> Identity:
        if attention not in get_args(Attention):
            raise SentilareError(
                f"The attention is one of {get_args(Attention)}, not {attention!r}."
            )
        if version not in TOKENIZERS:
            raise SentilareError(f"The annotator is 1 or 2, not {version!r}.")
        contextual = attention != "prior"
        encoder = f"{self.encoder_name}@{self.digests[GLOSS_INDEX]}"
        if fast and self.has_screen(version):
            encoder += f"+{self.digests[SCREEN]}"
        return Identity(
            tokenizer=TOKENIZERS[version],
            tagger=self._with_tagger(version).digests[TAGGERS[version]],
            lexicon=self.digests[LEXICON],
            encoder=encoder if contextual else None,
            attention=attention,
            fast=fast and contextual,
        )

    def has_screen(self, version: Version) -> bool:
        return version == 2 and SCREEN in self.digests

    def screen(self, attention: Attention) -> Screen:
        fields = load_fields(self.folder / SCREEN)
        return Screen(
            regression=fields["regression"].astype("float32"), deviation=fields[attention]
        )

    def tagger_model(self, version: Version) -> TaggerModel:
        return TaggerModel(**load_fields(self._with_tagger(version).folder / TAGGERS[version]))

    def tagger(self, version: Version) -> Tagger:
        # The weights were learnt beside the built-in lexicon, whichever one gives the polarities.
        features = NltkFeatures() if version == 1 else ReviewFeatures(self._built_in.lexicon)
        return Tagger(self.tagger_model(version), features)

    def _with_tagger(self, version: Version) -> "Pack":
        return self if TAGGERS[version] in self.digests else self._built_in

    @cached_property
    def _built_in(self) -> "Pack":
        return self if self.is_built_in else Pack()

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(**load_fields(self.folder / LEXICON))

    def signs(self, attention: Attention, fast: bool = False) -> Array:
        """Return each entry's sign in every context, or OPEN. A last zero serves NO_ENTRY.

        `fast` also fixes the signs that are merely steady, which stands in for a screen.
        """
        signs: Array = load_fields(self.folder / SIGNS)[f"{attention}_fast" if fast else attention]
        return signs

    @cached_property
    def gloss_text(self) -> list[str] | None:
        """Each synset's gloss, or None for a pack without them, such as the built-in one."""
        if GLOSS_TEXT not in self.digests:
            return None
        glosses: list[str] = json.loads(gzip.decompress((self.folder / GLOSS_TEXT).read_bytes()))
        return glosses

    def copy_to(self, folder: Path) -> None:
        for name in self.file_names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.folder / name, folder / name)
