import json

import pytest

from hub.core.errors import ModelError
from hub.core.options import LoadOptions
from hub.models.fit import estimate
from hub.models.libraries import configure_libraries
from hub.models.support import check_supported

LLAMA = {"model_type": "llama", "architectures": ["LlamaForCausalLM"]}
OWN_CODE = {"auto_map": {"AutoModelForCausalLM": "modeling.Model"}}


def quantized(**settings):
    return LLAMA | {"quantization_config": settings}


@pytest.fixture
def folder(tmp_path):
    def holding(content, name="config.json"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return tmp_path

    return holding


@pytest.mark.parametrize(
    ("config", "told"),
    [
        ({"model_type": "next_year"}, r"does not support this model's architecture \(next_year\)"),
        ({}, "does not support"),
        ({"model_type": "minicpmv"} | OWN_CODE, "--trust-remote-code"),
        ({"model_type": "minicpm", "num_experts": 8} | OWN_CODE, "--trust-remote-code"),
        ({"model_type": "bert", "architectures": ["BertForMaskedLM"]}, r"not a chat model \(BertForMaskedLM\)"),
        (LLAMA | {"architectures": ["LlamaForSequenceClassification"]}, "not a chat model"),
        ({"model_type": "whisper", "is_encoder_decoder": True}, "not a chat model"),
        ({"model_type": "vit"}, "not a chat model"),
        (quantized(quant_method="awq"), "AWQ. Run `pip install gptqmodel`"),
        (quantized(quant_method="gptq"), "GPTQ. Run `pip install gptqmodel"),
        (quantized(quant_method="fbgemm_fp8"), "runs only on an H100"),
        (quantized(quant_method="mxfp4"), "mxfp4, which cannot be read"),
        (quantized(quant_method="exl2"), "exl2, which cannot be read"),
        ({"model_type": "qwen3_vl", "text_config": quantized(quant_method="awq")}, "AWQ"),
        (LLAMA | {"quantization": {"group_size": 64, "bits": 4}}, "MLX"),
        (b'{"model_type": "lla', "config.json is damaged"),
        (b"[]", "config.json is damaged"),
    ],
)
def test_each_refusal_has_its_sentence(folder, config, told, monkeypatch):
    monkeypatch.setattr("hub.models.support.find_spec", lambda _module: None)
    with pytest.raises(ModelError, match=told):
        check_supported(folder(config), LoadOptions())


def test_an_adapter_is_no_whole_model(folder):
    with pytest.raises(ModelError, match="an adapter, which can only be chatted with"):
        check_supported(folder({"base_model_name_or_path": "acme/base"}, "adapter_config.json"), LoadOptions())


def test_a_folder_of_something_else(tmp_path):
    with pytest.raises(ModelError, match=r"no config\.json"):
        check_supported(tmp_path, LoadOptions())


@pytest.mark.parametrize(
    "config",
    [
        LLAMA | OWN_CODE,
        quantized(load_in_4bit=True),
        {"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"]},
    ],
)
def test_what_transformers_runs_is_sized(folder, config):
    assert estimate(folder(config), LoadOptions()).parameters > 10**8


@pytest.mark.parametrize("flaw", [{"hidden_size": "wide"}, {"hidden_act": "unheard"}, {"model_type": "minicpm"}])
def test_a_config_that_transformers_rejects_is_an_expected_failure(folder, flaw):
    with pytest.raises(ModelError, match="cannot read this model's configuration"):
        estimate(folder(LLAMA | flaw), LoadOptions())


def test_the_kernel_that_bitsandbytes_asks_for_is_never_sought_on_the_hub(stand_in):
    from kernels import get_kernel

    configure_libraries()
    with pytest.raises(FileNotFoundError, match="unused"):
        get_kernel("kernels-community/quantization-bitsandbytes", version=1)
