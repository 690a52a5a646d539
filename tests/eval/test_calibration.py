import numpy as np
import pytest
from scipy.special import expit, softmax

from sentilare.inference.heads.whole_input import LabelHead, LabelsHead
from sentilare.inference.spec import HeadSpec
from sentilare_eval.metrics.calibration import fit_temperature

LABEL, LABELS = LabelHead("sentiment", HeadSpec()), LabelsHead("category-detection", HeadSpec())


@pytest.mark.parametrize("temperature", [0.5, 3])
def test_the_true_temperature_is_found(temperature):
    random = np.random.default_rng(0)
    logits = random.normal(size=(6000, 3)) * 1.5
    classes = (random.random((6000, 1)) > softmax(logits, 1).cumsum(1)).sum(1)
    present = (random.random(logits.shape) < expit(logits)).astype(float)
    assert fit_temperature(LABEL, [logits * temperature], [np.eye(3)[classes]]) == pytest.approx(
        temperature, 0.06
    )
    assert fit_temperature(LABELS, [logits * temperature], [present]) == pytest.approx(
        temperature, 0.06
    )


def test_a_small_flawless_dev_set_gives_no_certainty():
    logits = np.array([[5.0, 0]] * 8)
    temperature = fit_temperature(LABEL, [logits], [np.array([[1, 0]] * 8)])
    assert softmax(logits[0] / temperature)[0] == pytest.approx(0.9, abs=1e-3)
