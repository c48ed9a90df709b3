"""Adapters on 16-bit and quantized bases, against peft on the same base."""

from dataclasses import replace

import pytest
import torch
import transformers as tf
from peft import PeftModel
from peft.utils.integrations import dequantize_module_weight

from hub.backends.transformers import TransformersBackend
from hub.backends.transformers_loader import open_transformers
from hub.core.options import LoadOptions
from hub.engine import fast_path
from hub.engine.compute_path import shareable
from hub.engine.inline import InlineRunner
from hub.hf import parse_model
from hub.hf.adapters import find_adapter
from hub.models.adapters.loading import load_adapter
from hub.models.adapters.reading import read_tuning
from hub.models.loading import load_model
from hub.models.machine import Memory
from tests.adapters.training import QUESTION, Tuned, configured, fresh, train
from tests.backends.hosts import open_with
from tests.families.emulated_cuda import GPU, EmulatedCuda
from tests.families.harness import PLAIN_FP32, Answer, Subject, greedy
from tests.tiny import checkpoint

slow = pytest.mark.slow


def dequantized(base, options):
    """On a CPU, peft's DoRA fails on bitsandbytes' own layers."""
    model = fresh(base).model
    for name, layer in load_model(base, options).model.named_modules():
        if type(layer).__module__.startswith("bitsandbytes"):
            model.get_submodule(name).weight.data = dequantize_module_weight(layer).float()
    return model


def assert_near_peft(backend, model, base, adapter):
    """Rounding moves the first token's log-probabilities far less than the adapter does."""
    inputs = Subject(base)._stock_inputs([QUESTION])
    tuned = PeftModel.from_pretrained(model, adapter)
    with torch.no_grad():
        expected = tuned(**inputs).logits[0, -1].float().log_softmax(-1)
        with tuned.disable_adapter():
            untuned = tuned(**inputs).logits[0, -1].float().log_softmax(-1)
    top = Answer(backend.generate(greedy(QUESTION))).tokens[0].alternatives
    ours, ids = torch.tensor([token.logprob for token in top]), [token.id for token in top]
    assert (ours - expected[ids]).norm() < 0.15 * (ours - untuned[ids]).norm()


@pytest.mark.parametrize("native_bf16", [True, pytest.param(False, marks=slow)])
@pytest.mark.parametrize("quant", [pytest.param("none", marks=slow), "8bit", pytest.param("4bit", marks=slow)])
@pytest.mark.parametrize(
    "settings",
    [{"use_dora": True}, pytest.param({"modules_to_save": ["embed_tokens", "lm_head", "norm"]}, marks=slow)],
    ids=str,
)
def test_on_the_fused_kernels(base, tmp_path, monkeypatch, quant, native_bf16, settings):
    monkeypatch.setattr(fast_path, "native_bf16", lambda: native_bf16)
    adapter, options = train(base, tmp_path, **settings), LoadOptions(quant=quant, device="cpu", dtype="bfloat16")
    backend = open_with(open_transformers, adapter, options)
    assert (backend.info.path, backend.info.notices) == (fast_path.FUSED, ())
    assert_near_peft(backend, dequantized(base, options), base, adapter)


@slow
@pytest.mark.parametrize("fused", [True, False])
def test_qlora_on_a_base_that_is_published_in_4_bits(stand_in, base, tmp_path, fused):
    nf4 = {"bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True, "bnb_4bit_compute_dtype": torch.bfloat16}
    four_bits = tf.BitsAndBytesConfig(load_in_4bit=True, **nf4)
    model = tf.AutoModelForCausalLM.from_pretrained(base, quantization_config=four_bits, device_map="cpu")
    model.save_pretrained(packed := tmp_path / "packed")
    tf.AutoTokenizer.from_pretrained(base).save_pretrained(packed)
    stand_in.models.publish("acme/base-bnb-4bit", packed)
    adapter = train(base, tmp_path / "adapter", model=model.train())
    configured(adapter, base_model_name_or_path="acme/base-bnb-4bit")

    options = LoadOptions(device="cpu", fused=fused)
    backend = open_with(open_transformers, adapter, options)
    assert (backend.info.precision, backend.info.path == fast_path.FUSED) == ("4-bit", fused)
    assert_near_peft(backend, load_model(packed, options).model, base, adapter)


@slow
@pytest.mark.parametrize("quant", ["none", "8bit"])
def test_dora_on_the_transposed_layers_of_gpt2(base, tmp_path, quant):
    tokenizer, gpt2 = fresh(base).tokenizer, tmp_path / "gpt2"
    torch.manual_seed(0)
    config = tf.GPT2Config(vocab_size=len(tokenizer), n_embd=64, n_layer=2, n_head=2, initializer_range=0.1)
    for part in (tf.GPT2LMHeadModel(config), tokenizer):
        part.save_pretrained(gpt2)
    adapter = train(gpt2, tmp_path / "adapter", use_dora=True)
    backend = open_with(open_transformers, adapter, LoadOptions(quant=quant, device="cpu"))
    assert_near_peft(backend, fresh(gpt2).model, gpt2, adapter)


@slow
def test_on_an_emulated_gpu(tmp_path, monkeypatch):
    base = checkpoint("qwen3")
    monkeypatch.setattr("hub.models.generation.device_memory", lambda _name: Memory(10**10, 10**10))
    settings = {"target_modules": ["q_proj", "down_proj", "lm_head"], "modules_to_save": ["norm"], "bias": "all"}
    adapter, options = train(base, tmp_path, use_dora=True, **settings), LoadOptions(**PLAIN_FP32)
    expected, found = Tuned(base, adapter).stock_answer(QUESTION), find_adapter(parse_model(str(adapter)))
    tuning, loaded = read_tuning(found, found.base_files(), options), fresh(base)
    with EmulatedCuda():
        loaded = replace(loaded, model=loaded.model.to(GPU), device=GPU, placement={str(GPU): 1})
        tuned = load_adapter(tuning, shareable(loaded, fused=True), options)
        assert set(tuned.placement) == {str(GPU)}
        backend = TransformersBackend("tuned", lambda: tuned, options, InlineRunner())
        expected.assert_is(Answer(backend.generate(greedy(QUESTION))))
