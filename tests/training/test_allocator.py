import sys

import pytest
import torch

from support import environment, run

GELU_OF_MANY_LENGTHS = """
import torch
from sentilare_training.engine.allocator import tune_memory_for_training

tune_memory_for_training()
for length in [*range(2, 202), 2]:
    torch.nn.functional.gelu(torch.ones(length, 8))
"""


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_kernels_for_past_lengths_are_dropped():
    variables = environment(ONEDNN_VERBOSE="profile_create", CUDA_VISIBLE_DEVICES="")
    variables = {name: value for name, value in variables.items() if "CACHE_CAPACITY" not in name}
    log = run(sys.executable, "-c", GELU_OF_MANY_LENGTHS, env=variables).stdout
    assert log.count("create:cache_miss") == 201
