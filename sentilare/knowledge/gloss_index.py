"""Fetches gloss vectors from FAISS by synset, since a top-k search would change the method."""

import subprocess
import sys
import timeit
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from sentilare.arrays import Array

_TRIAL_VECTORS = 10_000  # About the senses that scoring fetches at once.


def write_gloss_index(path: Path, synsets: Array, vectors: Array) -> None:
    """Store vectors in half precision, which halves the file and moves a cosine by about 1e-5."""
    storage = faiss.IndexScalarQuantizer(
        vectors.shape[1], faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
    )
    index = faiss.IndexIDMap(storage)
    index.add_with_ids(vectors, synsets.astype(np.int64))
    path.write_bytes(faiss.serialize_index(index).tobytes())


def unit(vectors: Array) -> Array:
    """Scale rows to length one. A zero row, as of a sentence with no known word, stays zero."""
    vectors = vectors.astype(np.float32)
    scaled: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return scaled


class GlossIndex:
    def __init__(self, path: Path) -> None:
        stored: Any = faiss.deserialize_index(np.fromfile(path, np.uint8))
        self.synsets: Array = faiss.vector_to_array(stored.id_map)
        self._row_by_synset = np.full(self.synsets.max() + 1, -1)
        self._row_by_synset[self.synsets] = np.arange(len(self.synsets))
        self._index: Any = faiss.IndexFlatIP(stored.d)
        self._index.add(unit(stored.index.reconstruct_n(0, stored.ntotal)))

    def vectors(self, synsets: Array) -> Array:
        vectors: Array = self._index.reconstruct_batch(self._row_by_synset[synsets])
        return vectors

    def move_to_gpu(self) -> None:
        """Move the index to the GPU. Ask `gpu_is_quicker` first: FAISS aborts on a bad driver."""
        self._resources = faiss.StandardGpuResources()
        self._resources.noTempMemory()  # Only searches use it, and the encoder needs the room.
        self._index = faiss.index_cpu_to_gpu(self._resources, 0, self._index)


def gpu_is_quicker(path: Path) -> bool:
    """Test whether FAISS fetches faster from the GPU, in a child process since it may abort."""
    command = [sys.executable, "-P", "-m", __name__, str(path)]
    try:
        return not subprocess.run(command, capture_output=True, timeout=60, check=False).returncode
    except subprocess.TimeoutExpired:
        return False


def _seconds_to_fetch(index: GlossIndex) -> float:
    synsets = np.random.default_rng(0).choice(index.synsets, _TRIAL_VECTORS)
    return min(timeit.repeat(lambda: index.vectors(synsets), number=1, repeat=5))


if __name__ == "__main__":
    trial = GlossIndex(Path(sys.argv[1]))
    on_cpu = _seconds_to_fetch(trial)
    trial.move_to_gpu()
    sys.exit(_seconds_to_fetch(trial) >= on_cpu)
