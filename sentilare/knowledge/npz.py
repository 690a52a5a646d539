"""Stores named arrays and lists of strings in an .npz file, without pickles."""

from pathlib import Path
from typing import Any

import numpy as np


def save_fields(path: Path, fields: dict[str, Any]) -> None:
    arrays = {
        name: np.array("\n".join(value).encode()) if isinstance(value, list) else value
        for name, value in fields.items()
    }
    with path.open("wb") as file:  # Given a name, NumPy would add its own suffix.
        np.savez_compressed(file, allow_pickle=False, **arrays)


def load_fields(path: Path) -> dict[str, Any]:
    with np.load(path, allow_pickle=False) as arrays:
        return {
            name: array.item().decode().split("\n") if array.dtype.kind == "S" else array
            for name, array in arrays.items()
        }
