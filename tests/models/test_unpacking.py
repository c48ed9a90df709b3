"""FP8 and MXFP4 checkpoints, packed here as their publishers pack them, load as the floats that they stand for."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from hub.core.errors import ModelError, OutOfMemory
from hub.core.options import LoadOptions
from hub.models.fit import FreeMemory, estimate, require_fit
from tests.census.building import build
from tests.families.harness import Answer, greedy, open_model, user

FP32 = {"dtype": "float32", "device": "cpu"}
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
BLOCK = 32


def fp8(name, weight):
    """The weight that is meant, and the tensors that stand for it."""
    if not name.endswith("_proj.weight"):
        return weight, {name: weight}
    scales = 0.01 + torch.rand(weight.shape[0] // BLOCK, weight.shape[1] // BLOCK)
    spread = scales.repeat_interleave(BLOCK, 0).repeat_interleave(BLOCK, 1)
    packed = (weight / spread).to(torch.float8_e4m3fn)
    return packed.float() * spread, {name: packed, f"{name}_scale_inv": scales}


def mxfp4(name, weight):
    if not name.endswith(("experts.gate_up_proj", "experts.down_proj")):
        return weight, {name: weight}
    experts, inputs, outputs = weight.shape
    codes = torch.randint(16, (experts, outputs, inputs // BLOCK, BLOCK))
    exponents = torch.randint(121, 124, codes.shape[:-1])
    meant = (E2M1[codes] * 2.0 ** (exponents[..., None] - 127)).flatten(-2).mT.contiguous()
    blocks = (codes[..., ::2] | codes[..., 1::2] << 4).byte()
    return meant, {f"{name}_blocks": blocks, f"{name}_scales": exponents.byte()}


FP8 = {"quant_method": "fp8", "fmt": "e4m3", "activation_scheme": "dynamic", "weight_block_size": [BLOCK, BLOCK]}
MXFP4 = {"quant_method": "mxfp4", "modules_to_not_convert": ["model.layers.*.self_attn", "lm_head"]}


def declare(folder, quantization):
    config = json.loads((folder / "config.json").read_text()) | {"quantization_config": quantization}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize(
    ("architecture", "pack", "quantization"),
    [("qwen3", fp8, FP8), ("qwen3_moe", fp8, FP8), ("gpt_oss", mxfp4, MXFP4)],
)
def test_it_answers_as_its_floats_do_and_is_sized_as_them(architecture, pack, quantization, tmp_path):
    floats = build(architecture, tmp_path / "floats")
    packed = declare(shutil.copytree(floats, tmp_path / "packed"), quantization)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        pairs = {name: pack(name, weight) for name, weight in load_file(floats / "model.safetensors").items()}
    stored = {name: tensor for _, tensors in pairs.values() for name, tensor in tensors.items()}
    assert len(stored) > len(pairs)
    save_file({name: meant for name, (meant, _) in pairs.items()}, floats / "model.safetensors")
    save_file(stored, packed / "model.safetensors")

    ours, expected = (open_model(folder, **FP32) for folder in (packed, floats))
    Answer(ours.generate(greedy(user("Hi")))).assert_equals(Answer(expected.generate(greedy(user("Hi")))))
    needs = estimate(packed, LoadOptions(**FP32))
    assert set(needs.loaded_bytes.values()) == {estimate(floats, LoadOptions(**FP32)).loaded_bytes["none"]}
    with pytest.raises(OutOfMemory, match=f"{pack.__name__.upper()} weights are dequantized here"):
        require_fit("It", needs, "none", FreeMemory())


def test_blocks_that_transformers_would_misread_are_refused_from_the_config(tmp_path):
    folder = declare(build("qwen3", tmp_path), FP8 | {"weight_block_size": [48, 48]})
    (folder / "model.safetensors").unlink()
    with pytest.raises(ModelError, match="does not divide into their blocks"):
        estimate(folder, LoadOptions())
