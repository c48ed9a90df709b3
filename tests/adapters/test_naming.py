"""Finding an adapter's base and its own files, and what is said when it cannot run."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from hub.backends.transformers_loader import open_transformers
from hub.core.errors import ModelError, ModelNotFound
from hub.core.options import LoadOptions
from hub.hf import ModelRef, parse_model
from hub.hf.adapters import find_adapter
from hub.hf.failures import Gated
from hub.models.loading import BESIDE_AN_ADAPTER
from hub.service.model_report import survey
from tests.adapters.training import ABOUT_A_PICTURE, QUESTION, configured, fresh, train
from tests.backends.hosts import open_with
from tests.families.harness import PLAIN_FP32, Answer, Subject, greedy
from tests.stand_in.repositories import GGUF
from tests.tiny import checkpoint

WEIGHTS = "adapter_model.safetensors"
A_CACHE = "/root/.cache/huggingface/hub/models--acme--base-1.5b/snapshots/" + "a1" * 20


def opened(name):
    return open_with(open_transformers, name, LoadOptions(**PLAIN_FP32))


def base_of(name):
    return str(find_adapter(parse_model(str(name))).base)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"base_model_name_or_path": "acme/base"}, "acme/base"),
        ({"base_model_name_or_path": "gpt2", "revision": "v2"}, "gpt2@v2"),
        ({"base_model_name_or_path": A_CACHE}, "acme/base-1.5b"),
        ({"base_model_name_or_path": "C:" + A_CACHE.replace("/", "\\")}, "acme/base-1.5b"),
    ],
)
def test_the_base_is_the_one_in_its_config(adapter, settings, expected):
    assert base_of(configured(adapter, **settings)) == expected


def test_a_relative_path_counts_from_where_the_trainer_ran(base, adapter, tmp_path):
    shutil.copytree(base, tmp_path / "models/base")
    moved = shutil.copytree(adapter, tmp_path / "runs/7/checkpoint-50")
    assert base_of(configured(moved, base_model_name_or_path="./models/base")) == str(tmp_path / "models/base")
    assert base_of(configured(moved, base_model_name_or_path="models/base")) == "models/base"
    with pytest.raises(ModelError, match="Name one of the adapters in it: checkpoint-50"):
        opened(moved.parent)


@pytest.mark.parametrize("named", ["/workspace/models/base", "D:\\models\\base", "../../nowhere", "~nobody/x", None])
def test_a_path_of_the_trainers_machine_gives_way_to_the_card(adapter, named):
    configured(adapter, base_model_name_or_path=named)
    with pytest.raises(ModelNotFound, match=r"names .*\. Set base_model_name_or_path in its adapter_config\.json"):
        base_of(adapter)
    (adapter / "README.md").write_text("---\nbase_model:\n- acme/base\n---\n")
    assert base_of(adapter) == "acme/base"
    assert "runs on acme/base, from its model card" in find_adapter(parse_model(str(adapter))).notices[0]


def test_an_adapter_from_the_hub_cannot_name_a_folder_here(stand_in, adapter):
    stand_in.models.publish("acme/nosy", adapter)
    with pytest.raises(ModelNotFound, match="hf download acme/nosy --local-dir"):
        opened("acme/nosy")


@pytest.mark.parametrize("lookalike", [pytest.param("model", marks=pytest.mark.slow), "adapter"])
def test_a_folder_named_like_the_base_is_not_the_base(published, adapter, lookalike, tmp_path, monkeypatch):
    shutil.copytree(adapter if lookalike == "adapter" else checkpoint("qwen3"), tmp_path / "acme/base")
    monkeypatch.chdir(tmp_path)
    found = survey("acme/pirate", LoadOptions())
    assert (found.problem, found.base.ref) == ("", ModelRef("acme/base"))
    assert parse_model(opened("acme/pirate").info.base_model) == ModelRef("acme/base")
    assert "model.safetensors" in published.models.sent


def test_an_adapter_of_a_local_adapter_does_not_run_without_it(adapter, trained):
    (adapter / "README.md").write_text("---\nbase_model: acme/base\n---\n")
    with pytest.raises(ModelError, match="an adapter too"):
        opened(configured(adapter, base_model_name_or_path=str(trained)))
    assert base_of(configured(adapter, base_model_name_or_path=str(adapter))) == "acme/base"


@pytest.mark.slow
def test_a_base_that_is_missing_gated_or_of_another_format(published, adapter, base):
    published.models.publish("acme/gated", base, readers={"someone"})
    published.models.publish("acme/gguf", GGUF)
    for name, kind, words in (
        ("acme/gone", ModelNotFound, "not found on the Hub.*Set base_model_name_or_path"),
        ("acme/gated", Gated, "Accept its terms"),
        ("acme/gguf", ModelError, "needs its base in transformers' format"),
        ("acme/pirate", ModelError, "an adapter too"),
    ):
        with pytest.raises(kind, match=f"pirate is an adapter of {name}.*{words}"):
            opened(configured(adapter, base_model_name_or_path=name))


@pytest.mark.parametrize(
    ("change", "evidence"),
    [
        ({"intermediate_size": 96}, r"for model.layers.0.mlp.gate_proj it has 128 x 4 values, not 96 x 4"),
        ({"num_hidden_layers": 1, "layer_types": None}, r"it changes model.layers.1.\S+ which the base lacks"),
        ({"num_hidden_layers": 3, "layer_types": None}, r"it has nothing for the base's model.layers.2."),
        ({"model_type": "gpt2", "architectures": None, "n_head": 4}, "it changes none of the base's modules"),
    ],
)
@pytest.mark.slow
def test_a_base_of_another_shape_is_refused_before_its_weights_move(published, base, adapter, change, evidence):
    targets = [f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")]
    published.models.publish("acme/pirate", configured(adapter, target_modules=targets))
    config = json.dumps(json.loads((base / "config.json").read_text()) | change).encode()
    published.models.publish("acme/base", {"config.json": config, "model.safetensors": b"x", "tokenizer.json": b"{}"})
    with pytest.raises(ModelError, match=f"another shape than acme/base: {evidence}"):
        opened("acme/pirate")
    assert "model.safetensors" not in published.models.sent


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"peft_type": "IA3"}, "IA3.*merge_and_unload"),
        ({"peft_type": "PREFIX_TUNING"}, "PREFIX_TUNING.*--engine URL"),
        ({"peft_type": None, "lora_parameters": {"rank": 8}}, "mlx_lm.fuse"),
        ({"task_type": "SEQ_CLS"}, "not to write text"),
        ({"alora_invocation_tokens": [1, 2]}, "activated LoRA"),
        ({"layer_replication": [[0, 2], [1, 2]]}, "repeats layers.*merge_and_unload"),
        ({"init_lora_weights": "pissa_niter_4"}, "pissa_niter_4.*merge_and_unload"),
    ],
)
def test_a_kind_that_cannot_run_is_refused_before_any_weights_move(published, adapter, settings, words):
    published.models.publish("acme/odd", configured(adapter, **settings))
    with pytest.raises(ModelError, match=words):
        opened("acme/odd")
    assert not [file for file in published.models.sent if file.endswith(".safetensors")]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda file: file.unlink(), f"has no {WEIGHTS}"),
        (lambda file: file.write_bytes(file.read_bytes()[:-9]), "damaged or cut off"),
        (lambda file: save_file({}, file), "is empty"),
        (lambda file: save_file({key: t * torch.inf for key, t in load_file(file).items()}, file), "diverged"),
        (lambda file: file.with_name("adapter_config.json").write_text("[1"), "adapter_config.json .* damaged"),
        (lambda file: configured(file.parent, r="eight"), "peft cannot put"),
    ],
)
def test_damaged_files(adapter, spoil, words):
    spoil(adapter / WEIGHTS)
    with pytest.raises(ModelError, match=words):
        opened(adapter)


@pytest.mark.slow
def test_layers_that_training_never_ran_may_be_gone_from_the_base(adapter):
    """As Gemma 4's keys and values are, in the layers that share another's."""
    gone = "base_model.model.model.layers.1.self_attn.unused_proj"
    unused = {f"{gone}.lora_A.weight": torch.ones(4, 64), f"{gone}.lora_B.weight": torch.zeros(64, 4)}
    save_file({key: t.clone() for key, t in load_file(adapter / WEIGHTS).items()} | unused, adapter / WEIGHTS)
    assert opened(adapter).info.notices == ()


@pytest.mark.slow
def test_a_config_that_was_edited_in_notepad(adapter, trained):
    file = adapter / "adapter_config.json"
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    ours, clean = (Answer(opened(folder).generate(greedy(QUESTION))) for folder in (adapter, trained))
    ours.assert_equals(clean)


def test_an_adapter_from_another_release_of_peft(adapter, trained):
    torch.save(load_file(adapter / WEIGHTS), adapter / "adapter_model.bin")
    (adapter / WEIGHTS).unlink()
    older = {"task_type": "CausalLM", "merge_weights": False, "runtime_config": {"ephemeral_gpu_offload": False}}
    ours = opened(configured(adapter, **older, use_newer_lora=True, newer_config=None, eva_config={"newer": 1}))
    (notice,) = ours.info.notices
    assert "sets use_newer_lora, which this release of peft does not know" in notice
    Answer(ours.generate(greedy(QUESTION))).assert_equals(Answer(opened(trained).generate(greedy(QUESTION))))
    torch.save({"state_dict": {}, "step": 50}, adapter / "adapter_model.bin")
    with pytest.raises(ModelError, match="holds more than weights"):
        opened(adapter)


def test_its_own_template_and_defaults_alone(adapter):
    (adapter / "chat_template.jinja").write_text("Arr, {{ messages[0].content }}")
    (adapter / "generation_config.json").write_text('{"do_sample": true, "temperature": 0.3}')
    backend = opened(adapter)
    assert backend.measure(greedy(QUESTION)).text == f"Arr, {QUESTION.text}"
    assert backend.info.defaults.temperature == 0.3


@pytest.mark.slow
def test_a_token_whose_embedding_was_not_saved(base, adapter):
    tokenizer = fresh(base).tokenizer
    tokenizer.add_special_tokens({"extra_special_tokens": [f"<|new{n}|>" for n in range(200)]})
    tokenizer.save_pretrained(adapter)
    assert opened(adapter).info.chat
    (adapter / "chat_template.jinja").write_text("<|new199|>{{ messages[0].content }}")
    with pytest.raises(ModelError, match=r"new token <\|new199\|>, whose embedding was not saved"):
        opened(adapter)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["smolvlm", "qwen2_5_vl"])
def test_a_vision_adapter_with_its_own_tokenizer_or_processor(family, tmp_path):
    base, request = checkpoint(family), greedy(ABOUT_A_PICTURE)
    adapter, processor = train(base, tmp_path, message=ABOUT_A_PICTURE), fresh(base).processor
    plain = Answer(opened(adapter).generate(request))
    processor.tokenizer.save_pretrained(adapter)
    Answer(opened(adapter).generate(request)).assert_equals(plain)
    processor.image_processor.image_mean = [0.1, 0.9, 0.1]
    processor.save_pretrained(adapter)
    assert Answer(opened(adapter).generate(request)).logprobs != pytest.approx(plain.logprobs, abs=0.01)


@pytest.mark.slow
def test_a_tokenizers_template_for_text_alone_does_not_blind_a_vision_adapter(tmp_path):
    base = shutil.copytree(checkpoint("llava"), tmp_path / "base")
    template = base / "chat_template.jinja"
    (base / "chat_template.json").write_text(json.dumps({"chat_template": template.read_text()}))
    template.unlink()
    settings = json.loads((base / "tokenizer_config.json").read_text()) | {"chat_template": "{{ messages[0].role }}"}
    (base / "tokenizer_config.json").write_text(json.dumps(settings))
    fresh(base).tokenizer.save_pretrained(adapter := train(base, tmp_path / "adapter"))
    assert opened(adapter).info.vision


def test_beside_whole_weights_an_adapter_is_not_applied_a_second_time(base, adapter):
    both = opened(shutil.copytree(base, adapter, dirs_exist_ok=True))
    assert (both.info.base_model, both.info.notices) == ("", (BESIDE_AN_ADAPTER,))
    Answer(both.generate(greedy(QUESTION))).assert_equals(Subject(base).answer(greedy(QUESTION)))
