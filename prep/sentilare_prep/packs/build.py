"""Computes a knowledge pack for one sentence encoder, for `sentilare knowledge build`."""

import gzip
import json
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from tqdm import tqdm

from sentilare.arrays import Array
from sentilare.errors import SentilareError
from sentilare.files import file_digest, folder_digests, write_json
from sentilare.knowledge import pack
from sentilare.knowledge.attention import prior_sign
from sentilare.knowledge.bounds import OPEN, settled_sign, usual_sign
from sentilare.knowledge.encoder import PROBE, SentenceEncoder
from sentilare.knowledge.gloss_index import GlossIndex, write_gloss_index
from sentilare.knowledge.identity import CONTEXTUAL, DEFAULT_ENCODER
from sentilare.knowledge.lexicon import Lexicon
from sentilare.knowledge.npz import load_fields, save_fields
from sentilare.knowledge.tagger import TaggerModel
from sentilare.knowledge.word_vectors import save_averaging_encoder
from sentilare.stored.output import new_folder
from sentilare_prep.packs import sources
from sentilare_prep.packs.screen_fitting import fit_screen

_GLOSSES_A_STEP = 2048


def build_pack(
    out: Path,
    *,
    encoder: str = DEFAULT_ENCODER,
    sentiwordnet: Path | None = None,
    all_senses: bool = False,
    gloss_text: bool = True,
    tagger: Path | None = None,
    reviews: Sequence[str] | None = None,
) -> pack.Pack:
    """Write a pack into the new folder `out`. It has a screen only if `reviews` are given."""
    synsets = sources.read_sentiwordnet(sentiwordnet)
    lexicon = sources.make_lexicon(synsets)
    glosses = [synset.gloss for synset in synsets]
    one_sided, mixed = _split_by_signs(lexicon)
    wanted = np.arange(len(synsets)) if all_senses else _synsets_of(lexicon, mixed)
    if not len(mixed):
        raise SentilareError(f"{sentiwordnet} has no word with senses of both signs to index.")

    with new_folder(out) as folder:
        if tagger:
            save_fields(folder / pack.TAGGERS[2], vars(_read_tagger(tagger)))
        model = _load_encoder(encoder, folder / pack.ENCODER)
        shutil.copyfile(pack.BUILT_IN / pack.TAGGERS[1], folder / pack.TAGGERS[1])
        stored = {name: getattr(lexicon, name) for name in Lexicon.__dataclass_fields__}
        save_fields(folder / pack.LEXICON, stored)
        vectors = _encode_glosses(model, [glosses[synset] for synset in wanted])
        write_gloss_index(folder / pack.GLOSS_INDEX, wanted, vectors)
        # The proofs must hold for the vectors as they are stored, not as they were computed.
        index = GlossIndex(folder / pack.GLOSS_INDEX)
        save_fields(folder / pack.SIGNS, _signs(lexicon, index, one_sided, mixed))
        if gloss_text:
            content = gzip.compress(json.dumps(glosses).encode(), mtime=0)
            (folder / pack.GLOSS_TEXT).write_bytes(content)
        header = pack.PackHeader(
            encoder=Path(encoder).resolve().name if Path(encoder).exists() else encoder,
            glosses=len(wanted),
            files=folder_digests(folder),
            probe=[round(value, 5) for value in model.encode([PROBE])[0].tolist()],
        )
        write_json(folder / pack.HEADER, pack.FORMAT.to_json(header))
        if reviews is not None:
            save_fields(folder / pack.SCREEN, fit_screen(pack.Pack(folder), model, reviews))
            header.files[pack.SCREEN] = file_digest(folder / pack.SCREEN)
            write_json(folder / pack.HEADER, pack.FORMAT.to_json(header))
    return pack.Pack(out)


def _read_tagger(path: Path) -> TaggerModel:
    try:
        return TaggerModel(**load_fields(path))
    except (ValueError, TypeError, EOFError, BadZipFile) as error:
        raise SentilareError(f"{path} is not from `sentilare knowledge train-tagger`.") from error


def _load_encoder(source: str, copy: Path) -> SentenceEncoder:
    """Load an encoder, and copy a local one into the pack so that the pack works anywhere."""
    if Path(source).is_file():
        save_averaging_encoder(Path(source), copy)
        return SentenceEncoder(str(copy), half=False)
    encoder = SentenceEncoder(source, half=False)
    if Path(source).is_dir():
        encoder.save(copy)
    return encoder


def _encode_glosses(encoder: SentenceEncoder, glosses: list[str]) -> Array:
    starts = tqdm(range(0, len(glosses), _GLOSSES_A_STEP), "Encoding glosses", disable=None)
    return np.concatenate([encoder.encode(glosses[i : i + _GLOSSES_A_STEP]) for i in starts])


def _split_by_signs(lexicon: Lexicon) -> tuple[Array, Array]:
    """Return each entry's sign where its senses agree, and the entries whose senses disagree."""
    first = lexicon.sense_bounds[:-1]
    positive = np.maximum.reduceat(lexicon.difference, first) > 0
    negative = np.minimum.reduceat(lexicon.difference, first) < 0
    return positive.astype(np.int8) - negative, np.flatnonzero(positive & negative)


def _signs(lexicon: Lexicon, index: GlossIndex, one_sided: Array, mixed: Array) -> dict[str, Array]:
    """Compute every entry's sign or OPEN, for each attention with and without `--fast`."""
    tables: dict[str, Array] = defaultdict(lambda: np.append(one_sided, np.int8(0)))
    # The glosses are sentences on every subject, so they serve as sample contexts for any encoder.
    contexts = index.vectors(_synsets_of(lexicon, mixed))
    for entry in mixed:
        senses = lexicon.senses(entry)
        difference, rank = lexicon.difference[senses], lexicon.rank[senses]
        glosses = index.vectors(lexicon.synset[senses])
        tables["prior"][entry] = prior_sign(difference, rank)
        for attention in CONTEXTUAL:
            sign = tables[attention][entry] = settled_sign(attention, difference, rank, glosses)
            if sign == OPEN:
                sign = usual_sign(attention, difference, rank, contexts @ glosses.T)
            tables[f"{attention}_fast"][entry] = sign
    return tables


def _synsets_of(lexicon: Lexicon, entries: Array) -> Array:
    return np.unique(lexicon.synset[lexicon.senses_of(entries)[0]])
