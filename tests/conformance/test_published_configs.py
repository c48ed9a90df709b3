"""Configs as their makers published them, sized without their weights."""

from pathlib import Path

import pytest

from hub.core.options import LoadOptions
from hub.models.fit import estimate

MODEL_FILES = Path(__file__).parents[3] / "shared" / "model-files"

pytestmark = pytest.mark.skipif(not MODEL_FILES.is_dir(), reason="../shared/model-files is not there")


@pytest.mark.parametrize(
    ("folder", "vision"),
    [
        ("llama3", False),
        ("minicpm4", False),
        ("minicpmv4_6", True),
        ("qwen2_5_vl", True),
        ("qwen3_5", True),
        ("qwen3_vl", True),
    ],
)
def test_each_precision_and_text_only_save_memory(folder, vision):
    whole, alone = (estimate(MODEL_FILES / folder, LoadOptions(text_only=flag)) for flag in (False, True))
    assert whole.vision == vision
    assert whole.weights_bytes["none"] > whole.weights_bytes["8bit"] > whole.weights_bytes["4bit"]
    assert (alone.parameters < whole.parameters) == vision


def test_llama_3_2_3b_has_its_known_size():
    assert estimate(MODEL_FILES / "llama3", LoadOptions()).parameters == 3_212_749_824
