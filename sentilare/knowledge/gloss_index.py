"""Gloss vectors in a FAISS index, fetched by synset: a top-k search would change the method."""

from pathlib import Path
from typing import Any

import faiss
import numpy as np

from sentilare.arrays import Array


def write_gloss_index(path: Path, synsets: Array, vectors: Array) -> None:
    """Half precision moves a cosine by about 1e-5, and lets the built-in pack fit in a wheel."""
    storage = faiss.IndexScalarQuantizer(
        vectors.shape[1], faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
    )
    index = faiss.IndexIDMap(storage)
    index.add_with_ids(vectors, synsets.astype(np.int64))
    path.write_bytes(faiss.serialize_index(index).tobytes())


def unit(vectors: Array) -> Array:
    """Rows of length one. A zero row, such as a sentence with no known word, stays zero."""
    vectors = vectors.astype(np.float32)
    scaled: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return scaled


class GlossIndex:
    def __init__(self, path: Path) -> None:
        stored: Any = faiss.deserialize_index(np.fromfile(path, np.uint8))
        synsets = faiss.vector_to_array(stored.id_map)
        self._row_by_synset = np.full(synsets.max() + 1, -1)
        self._row_by_synset[synsets] = np.arange(len(synsets))
        self._index: Any = faiss.IndexFlatIP(stored.d)
        self._index.add(unit(stored.index.reconstruct_n(0, stored.ntotal)))
        if faiss.get_num_gpus():
            self._resources = faiss.StandardGpuResources()
            self._resources.noTempMemory()  # Only searches use it, and the encoder needs the room.
            self._index = faiss.index_cpu_to_gpu(self._resources, 0, self._index)

    def vectors(self, synsets: Array) -> Array:
        vectors: Array = self._index.reconstruct_batch(self._row_by_synset[synsets])
        return vectors
