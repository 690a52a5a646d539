"""Temperature scaling: one number, fitted on dev, that makes confidences honest."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_expit, log_softmax

from sentilare.arrays import Array
from sentilare.tasks import OutputKind

_COLDEST, _HOTTEST = 0.1, 10.0


def fit_temperature(kind: OutputKind, logits: Sequence[Array], targets: Sequence[Array]) -> float:
    """Minimise the log loss. No prediction changes, only its probabilities."""
    answers = np.concatenate(targets)
    if kind == "number" or not len(answers):
        return 1.0
    width = max(rows.shape[1] for rows in logits)
    # Examples can differ in their number of choices.
    scores = np.concatenate(
        [
            np.pad(rows, ((0, 0), (0, width - rows.shape[1])), constant_values=-1e9)
            for rows in logits
        ]
    )
    # As if one more answer had been wrong, so that a small, flawless dev set gives no certainty.
    doubt = 1 / (answers.size + 2)

    def loss(log_temperature: float) -> float:
        scaled = scores / np.exp(log_temperature)
        if kind == "labels":
            right, wrong = (log_expit(sign * (2 * answers - 1) * scaled) for sign in (1, -1))
        else:
            chances = log_softmax(scaled, axis=1)
            right, wrong = chances[np.arange(len(answers)), answers], np.sort(chances)[:, -2]
        return -float(np.mean((1 - doubt) * right + doubt * wrong))

    best = minimize_scalar(loss, bounds=np.log([_COLDEST, _HOTTEST]), method="bounded")
    return float(np.exp(best.x)) if np.isfinite(best.fun) else 1.0
