import pytest
import torch

from hub.kernels.compiler import compiler


@pytest.fixture(autouse=True)
def compiled():
    assert compiler().done.wait(800)
    assert compiler().kernels, compiler().failure
    with torch.inference_mode():
        torch.manual_seed(0)
        yield
