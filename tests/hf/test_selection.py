import json

import pytest

from hub.core.errors import ModelError, ModelNotFound
from hub.hf import parse_model
from hub.hf.gguf_choices import gguf_choices, projector
from hub.hf.selection import Snapshot, model_files

CLUTTER = ["README.md", "onnx/model.onnx", "onnx/config.json", "trainer_state.json", "training_args.bin", "demo.png"]
DESCRIPTION = ["config.json", "tokenizer.model", "chat_template.jinja", "additional_chat_templates/tools.jinja"]


@pytest.fixture
def needed(tmp_path):
    def select(files, name="a/b", **options):
        snapshot = Snapshot(parse_model(name), tmp_path, dict.fromkeys([*CLUTTER, *DESCRIPTION, *files], 1))
        return model_files(snapshot, **options)

    return select


@pytest.mark.parametrize(
    ("offered", "taken"),
    [
        (["model.safetensors", "pytorch_model.bin", "tf_model.h5", "b-Q8_0.gguf", "modeling_b.py"], 1),
        (["pytorch_model.bin", "flax_model.msgpack", "original/consolidated.00.pth"], 1),
        (["model.safetensors", "model.safetensors.index.json", "openvino_model.xml", "openvino_model.bin"], 1),
        (["openvino_model.xml", "openvino_tokenizer.xml", "openvino_model.bin", "openvino_tokenizer.bin"], 4),
    ],
)
def test_one_weight_format_is_taken(needed, offered, taken):
    assert needed(offered) == DESCRIPTION + offered[:taken]


def test_the_index_names_the_shards(needed, tmp_path):
    index = "model.safetensors.index.json"
    (tmp_path / index).write_text(json.dumps({"weight_map": {"x": "b-1.safetensors", "y": "b-2.safetensors"}}))
    wanted = [index, "b-1.safetensors", "b-2.safetensors"]
    assert needed([*wanted, "consolidated.safetensors", "pytorch_model.bin.index.json"]) == DESCRIPTION + wanted


def test_python_files_come_only_with_remote_code(needed):
    assert "modeling_b.py" in needed(["model.safetensors", "modeling_b.py"], remote_code=True)


def test_a_repository_without_weights_is_refused(needed):
    with pytest.raises(ModelError, match="has no safetensors"):
        needed([])
    with pytest.raises(ModelError, match=r"has no adapter_model\.safetensors"):
        needed(["adapter_config.json", "checkpoint-5/adapter_model.safetensors"])


def test_gguf_files_group_into_choices():
    names = ["Qwen3-8B-Q4_K_M", "Qwen3-8B-UD-Q4_K_XL", "qwen3.iq2_xxs", "BF16/Qwen3-00001-of-00002", "a-f16", "b-f16"]
    files = [f"{name}.gguf" for name in (*names, "BF16/Qwen3-00002-of-00002", "mmproj-F32", "mmproj-F16", "imatrix")]
    sizes = dict.fromkeys(files, 10)
    choices = {choice.name: choice.size for choice in gguf_choices(sizes)}
    assert choices == {"Q4_K_M": 10, "UD-Q4_K_XL": 10, "IQ2_XXS": 10, "a-f16.gguf": 10, "b-f16.gguf": 10, "BF16": 20}
    assert projector(sizes) == "mmproj-F16.gguf"


def test_one_quantization_is_taken_and_a_wrong_name_lists_the_choices(needed):
    files = ["b-Q4_K.gguf", "b-Q4_K_M.gguf"]
    assert needed(files, "a/b:q4_k") == needed(files, "a/b:b-Q4_K.gguf") == needed(files[:1]) == files[:1]
    for name, problem in (("a/b", "several GGUF files"), ("a/b:Q5_0", "no Q5_0 file")):
        with pytest.raises(ModelNotFound, match=rf"{problem}.*Q4_K \(1 B\), Q4_K_M"):
            needed(files, name)
