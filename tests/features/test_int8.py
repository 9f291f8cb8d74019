import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.nn import functional

from emotune import int8
from emotune.int8 import dense
from emotune.int8.attention import attention
from emotune.int8.float_products import product
from emotune.pretrained import has_int8_products

SUMS = """
import torch
from emotune import int8
from emotune.int8.dense import Dense
torch.manual_seed(0)
inputs, rows = (254 * torch.randint(2, (40, 256)) - 127).char(), torch.randn(48, 256)
for weight in (int8.quantised_weight(rows), int8.quantised(rows)):  # earlier models' weights use all 8 bits
    assert (Dense(weight, rows[:, 0]).product(inputs) == inputs.long() @ weight.integers.long().T).all()
"""
FEATURES = """
import sys
import numpy as np
from emotune.features.whisper import Whisper
from emotune.pretrained import Pretrained
weights = Pretrained("openai/whisper-tiny", None, "int8")
features = Whisper(weights=weights, layers=(2, 2), pooling="mean", padding="summary", halve_after=None)
found = features.compute([np.random.default_rng(0).normal(0, 0.1, 9000).astype(np.float32)], 16_000)[0]
"""


@pytest.mark.skipif(not has_int8_products(), reason="needs AVX2")
def test_avx2_alone_gives_exact_sums_and_the_same_features(whisper_tiny, tmp_path):
    limits = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
    script, here = SUMS + FEATURES + "np.save(sys.argv[1], found)", {}
    exec(FEATURES, here)
    subprocess.run([sys.executable, "-c", script, tmp_path / "found.npy"], env=os.environ | limits, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "found.npy"), here["found"], atol=1e-5)


def test_attention_is_torch_s_on_each_clip_with_its_padding_repeated():
    torch.manual_seed(0)
    sizes, worth = [1, 37, 70], 16
    projections, padding = 3 * torch.randn(3, 1, 2, sum(sizes), 6), 3 * torch.randn(2, 1, 2, 3, 6)
    found = attention(*projections, sizes=sizes, padding=padding, worth=worth).split(sizes, 2)
    for own, clip, size in zip(found, projections.split(sizes, 3), sizes, strict=True):
        heard = torch.cat([clip[1:], padding[..., size // worth :, :].repeat_interleave(worth, 3)], 3)
        torch.testing.assert_close(own, functional.scaled_dot_product_attention(clip[0], *heard), atol=1e-4, rtol=0)


def test_gelu_and_the_norm_are_torch_s():
    rows, gain = torch.linspace(-40, 40, 4000).view(10, 400), torch.linspace(-2, 2, 400)
    expected = functional.layer_norm(rows, [400], gain, gain.flip(0), 0.1)
    torch.testing.assert_close(dense.layer_norm(rows, gain, gain.flip(0), 0.1), expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(dense.activated(rows.clone(), gain), functional.gelu(rows + gain), atol=1e-4, rtol=1e-4)


def test_a_convolution_s_runs_of_rows_are_rounded_as_their_copies():
    rows = torch.randn(12, 8)
    found, expected = int8.quantised(rows, taps=3, stride=2), int8.quantised(rows.unfold(0, 3, 2).mT.flatten(1))
    assert all(map(torch.equal, found, expected))


def test_a_float_product_of_any_shape_is_torch_s():
    inputs, weight = torch.randn(37, 10), torch.randn(45, 10)
    torch.testing.assert_close(product(inputs, weight), inputs @ weight.T)
