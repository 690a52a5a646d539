import numpy as np
import pytest
import torch

from sentilare.inference.batch import pack_tokens
from sentilare.models.batch import to_tensors
from sentilare.models.dropout import dropped
from sentilare.models.packing import packed_attention


def test_dropout_has_its_rate_keeps_the_mean_and_follows_the_seed():
    ones = torch.ones(999, 301)
    torch.manual_seed(0)
    first, second = dropped(ones, 0.1), dropped(ones, 0.1)
    torch.manual_seed(0)
    assert torch.equal(first, dropped(ones, 0.1)) and not torch.equal(first, second)
    assert float((first == 0).float().mean()) == pytest.approx(0.1, abs=0.003)
    assert float(first.mean()) == pytest.approx(1, abs=0.003)


@pytest.mark.parametrize("window", [None, 2])
def test_attention_with_a_vanishing_dropout_is_attention_without(window):
    batch = to_tensors(pack_tokens(np.zeros(9, np.uint32), np.array([2, 7])))
    states = torch.randn(3, 1, 2, 9, 4)
    with_it, without = (
        packed_attention(None, *states, None, packed=batch, dropout=rate, sliding_window=window)[0]
        for rate in (1e-9, 0)
    )
    assert torch.allclose(with_it, without, atol=1e-6)
