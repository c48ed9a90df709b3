"""The path that each family gets, through the adapter."""

import subprocess
import sys

import pytest
import torch
from bitsandbytes.functional import dequantize_4bit

from hub.backends.transformers import TransformersBackend
from hub.core.options import LoadOptions
from hub.engine import fast_path
from hub.engine.fast_path import FUSED, PLAIN, PRODUCTS
from hub.engine.inline import InlineRunner
from hub.kernels.compiler import Compiler, compiler
from hub.kernels.decoder import FusedDecoder
from hub.kernels.modules import FastExperts, Linear
from hub.models.loading import load_model
from tests.families.harness import Answer, greedy, open_model, photo, user
from tests.tiny import TEXT_FAMILIES, VISION_FAMILIES, checkpoint

UNFUSED = {"ernie4_5_vl_moe"}
QUESTION = greedy(user("What is the fastest way there?"))
ONE_TOKEN = greedy(*QUESTION.messages, tokens=1)
QUANTS = ["none", "8bit", "4bit"]


def backend_on(loaded, **options):
    return TransformersBackend("tiny", lambda: loaded, LoadOptions(**options), InlineRunner())


def load(family, **options):
    return load_model(checkpoint(family), LoadOptions(device="cpu", **options))


def plain_answer(family, request=QUESTION):
    return Answer(backend_on(load(family, dtype="float32"), fused=False).generate(request))


@pytest.mark.parametrize("family", [*TEXT_FAMILIES, *VISION_FAMILIES])
def test_in_float32_every_family_answers_as_on_the_plain_path(family):
    request = greedy(user(photo(1), "What is this?")) if family in VISION_FAMILIES else QUESTION
    backend = backend_on(load(family, dtype="float32"))
    assert (backend.info.path, backend.info.notices) == (PRODUCTS if family in UNFUSED else FUSED, ())
    Answer(backend.generate(request)).assert_equals(plain_answer(family, request))


@pytest.mark.parametrize("quant", QUANTS)
@pytest.mark.parametrize("family", ["qwen3_vl", "qwen3_5", "ernie4_5_moe"])
def test_narrow_weights_answer_as_their_values_do_in_float32(family, quant, monkeypatch):
    monkeypatch.setattr(fast_path, "native_bf16", lambda: False)
    monkeypatch.setattr(fast_path, "may_round", lambda model: False)
    loaded, reference = load(family, quant=quant), load(family, dtype="float32")
    for name, weight in reference.model.named_parameters():
        stored = loaded.model.get_parameter(name)
        if stored.dtype == torch.int8:
            stored = stored.data * stored.SCB[:, None] / 127
        elif stored.dtype == torch.uint8:
            stored.quant_state.dtype = torch.float32
            stored = dequantize_4bit(stored.data, stored.quant_state)
        weight.data = stored.float().clone()
    request = greedy(user(photo(1), "What is this?")) if family in VISION_FAMILIES else QUESTION
    Answer(backend_on(loaded).generate(request)).assert_equals(
        Answer(backend_on(reference, fused=False).generate(request))
    )
    assert not any(isinstance(module, torch.nn.Linear) for module in loaded.model.modules())
    assert any(isinstance(module, FastExperts) for module in loaded.model.modules()) == ("moe" in family)


def another_activation(layer):
    layer.mlp.act_fn = torch.nn.Tanh()


def another_structure(layer):
    layer.mlp = torch.nn.Sequential(layer.mlp)


@pytest.mark.parametrize("alter", [another_activation, another_structure])
def test_a_model_that_the_fused_layers_get_wrong_is_served_by_its_forward(alter):
    loaded, reference = load("llama3", dtype="float32"), load("llama3", dtype="float32")
    for model in (loaded.model, reference.model):
        alter(model.model.layers[1])
    backend = backend_on(loaded)
    assert backend.info.path == PRODUCTS
    assert "did not reproduce" in backend.info.notices[0]
    Answer(backend.generate(QUESTION)).assert_equals(Answer(backend_on(reference, fused=False).generate(QUESTION)))


def test_wrong_products_turn_the_kernels_off(monkeypatch):
    monkeypatch.setattr(Linear, "by_kernel", lambda self, x: -self.by_torch(x))
    backend = backend_on(load("llama3", dtype="float32"))
    assert backend.info.path == PLAIN
    assert "did not reproduce" in backend.info.notices[0]
    Answer(backend.generate(QUESTION)).assert_equals(plain_answer("llama3"))


def test_an_answer_does_not_wait_for_the_compiler_and_keeps_its_path(monkeypatch):
    slow, steps, decode = Compiler(), [], FusedDecoder.decode
    slow.kernels = None
    slow.done.clear()
    monkeypatch.setattr(fast_path, "compiler", lambda: slow)
    monkeypatch.setattr(FusedDecoder, "decode", lambda *args: steps.append(1) or decode(*args))
    backend, expected = backend_on(load("qwen2", dtype="float32")), plain_answer("qwen2")
    early = backend.generate(QUESTION)
    while not getattr(first := next(early), "tokens", ()):
        assert (backend.info.compiling, backend.info.path) == (True, PLAIN)

    slow.kernels = compiler().kernels
    slow.done.set()
    assert (backend.info.compiling, backend.info.path) == (False, FUSED)
    Answer(backend.generate(QUESTION)).assert_equals(expected)
    assert steps
    steps.clear()
    Answer([first, *early]).assert_equals(expected)
    assert not steps


@pytest.mark.parametrize("options", [{"fused": False}, {"dtype": "float16"}])
def test_without_the_kernels_the_model_is_left_as_it_was(options):
    loaded = load("llama3", **options)
    assert backend_on(loaded, **options).info.path == PLAIN
    assert not any(isinstance(module, Linear) for module in loaded.model.modules())


def test_before_the_kernels_are_ready_narrow_weights_answer_through_torch(monkeypatch):
    slow = Compiler()
    slow.kernels = None
    expected = {quant: Answer(backend_on(load("qwen2", quant=quant)).generate(ONE_TOKEN)) for quant in QUANTS}
    monkeypatch.setattr(fast_path, "compiler", lambda: slow)
    for quant, answer in expected.items():
        early = Answer(backend_on(load("qwen2", quant=quant)).generate(ONE_TOKEN))
        assert early.logprobs == pytest.approx(answer.logprobs, abs=0.3)


def test_a_vision_model_without_its_tower_is_fused():
    assert open_model(checkpoint("smolvlm"), text_only=True, device="cpu").info.path == FUSED


WITHOUT_NUMBA = """
import sys
sys.modules["numba"] = None
import hub
with hub.load(sys.argv[1], device="cpu") as model:
    request = hub.Request((hub.Message.of("user", "Hi"),), hub.Sampling(max_tokens=3))
    print(model.info.path, list(model.generate(request))[-1].completion_tokens, *model.info.notices)
"""


@pytest.mark.slow
def test_without_numba_the_plain_path_serves_and_says_so():
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_NUMBA, checkpoint("llama3")], text=True)
    assert printed.startswith(f"{PLAIN} 3 The fast CPU kernels are off, because numba cannot be imported")
