"""Reads GloVe files, and makes a sentence encoder that averages them (SentiLARE, appendix C)."""

import gzip
import io
import math
import zipfile
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np

from sentilare.arrays import Array
from sentilare.errors import SentilareError

_UNKNOWN = "[UNK]"


def read_word_vectors(path: Path) -> Iterator[tuple[str, Array]]:
    """Yield each word with its vector, in the file's order, from text, gzip or the official zip."""
    width, number = 0, 0
    try:
        with _open(path) as lines:
            for number, line in enumerate(lines, 1):
                fields = line.rstrip("\r\n ").split(" ")
                if not line.strip() or (number == 1 and _is_count_header(fields)):
                    continue
                width = width or len(fields) - 1
                if not 0 < width < len(fields):
                    raise ValueError(f"expected a word and {width or 'its'} numbers")
                # A few of the words in glove.840B hold spaces.
                yield " ".join(fields[:-width]), np.array(fields[-width:], np.float32)
    except (ValueError, EOFError, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise SentilareError(f"{path}, line {number}: not GloVe's format: {error}.") from error
    if not width:
        raise SentilareError(f"{path} holds no word vectors.")


def _is_count_header(fields: list[str]) -> bool:
    return len(fields) == 2 and all(field.isdigit() for field in fields)


@contextmanager
def _open(path: Path) -> Iterator[TextIO]:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            # glove.6B.zip has four widths. The largest is the 300 that both papers use.
            member = max(archive.infolist(), key=lambda info: info.file_size)
            yield io.TextIOWrapper(archive.open(member), "utf-8-sig", newline="\n")
    else:
        opener = gzip.open if path.suffix == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig", newline="\n") as file:
            yield file


def lower_case_vectors(
    path: Path, limit: float = math.inf, wanted: Container[str] = ()
) -> dict[str, Array]:
    """Read the vectors of the first `limit` words and of any `wanted` one, by lower-case word."""
    vectors: dict[str, Array] = {}
    for word, vector in read_word_vectors(path):
        lower = word.lower()
        if lower not in vectors:
            if len(vectors) < limit or lower in wanted:
                vectors[lower] = vector
        elif word == lower:  # In a cased file, another spelling counts only in this one's absence.
            vectors[lower] = vector
    return vectors


def save_averaging_encoder(path: Path, folder: Path) -> None:
    """Save a sentence-transformers model whose vector is the mean of the known words'."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

    vectors = lower_case_vectors(path)
    # A zero for each unknown word shortens the mean, which a cosine does not see.
    vectors[_UNKNOWN] = np.zeros_like(next(iter(vectors.values())))
    numbers = {word: number for number, word in enumerate(vectors)}
    tokenizer = Tokenizer(models.WordLevel(numbers, _UNKNOWN))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    module = StaticEmbedding(tokenizer, np.stack(list(vectors.values())))
    SentenceTransformer(modules=[module], device="cpu").save(str(folder), create_model_card=False)
