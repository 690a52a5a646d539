"""Temperature scaling: one number, fitted on dev, that makes confidences honest."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar

from sentilare.arrays import Array
from sentilare.inference.heads.head import Head

_COLDEST, _HOTTEST = 0.1, 10.0


def fit_temperature(head: Head, logits: Sequence[Array], targets: Sequence[Array]) -> float:
    """Minimise the log loss. No prediction changes, only its probabilities."""
    scores, answers = _stacked(logits, -1e9), _stacked(targets, 0.0)
    count = len(head.log_probabilities(scores, answers)[0]) if len(answers) else 0
    if not count:
        return 1.0
    # As if one more answer had been wrong, so that a small, flawless dev set gives no certainty.
    doubt = 1 / (count + 2)

    def loss(log_temperature: float) -> float:
        right, wrong = head.log_probabilities(scores / np.exp(log_temperature), answers)
        return -float(np.mean((1 - doubt) * right + doubt * wrong))

    best = minimize_scalar(loss, bounds=np.log([_COLDEST, _HOTTEST]), method="bounded")
    return float(np.exp(best.x)) if np.isfinite(best.fun) else 1.0


def _stacked(parts: Sequence[Array], fill: float) -> Array:
    """Stack rows, padded to one width, since examples can differ in their number of choices."""
    width = max(rows.shape[1] for rows in parts)
    padding = (((0, 0), (0, width - rows.shape[1])) for rows in parts)
    return np.concatenate(
        [np.pad(rows, pad, constant_values=fill) for rows, pad in zip(parts, padding, strict=True)]
    )
