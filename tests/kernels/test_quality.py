import pytest
import torch

from hub.core.generators import drain
from hub.hf import fetch, parse_model
from tests import divergence
from tests.real_models import TEXT_MODEL


@pytest.fixture(scope="module")
def prose():
    folder = drain(fetch(parse_model(TEXT_MODEL)))
    ids = divergence.prose_ids(folder, 128)
    return folder, ids, divergence.stock_logits(divergence.stock_model(folder, dtype=torch.float32), ids)


@pytest.mark.slow
@pytest.mark.parametrize("quant", ["none", "8bit", "4bit"])
def test_real_weights_stray_from_float32_no_further_than_on_the_stock_path(prose, quant):
    folder, ids, reference = prose
    stock = divergence.mean_divergence(reference, divergence.stock_logits(divergence.stock_model(folder, quant), ids))
    ours = divergence.mean_divergence(reference, divergence.fused_logits(folder, quant, ids))
    assert 0 < ours <= divergence.allowed_divergence(stock)
