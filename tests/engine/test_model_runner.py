"""Whatever chunks share a batch, each gets the logits that one plain forward gives its sequence."""

import random
from functools import cache
from itertools import product

import pytest
import torch
from torch.testing import assert_close

from hub.core.options import LoadOptions
from hub.engine.batch import Chunk
from hub.engine.fast_path import speed_up
from hub.engine.padded_cache import padded_groups
from hub.engine.transformers_runner import TransformersRunner
from hub.models.cache_layers import new_cache
from hub.models.loading import load_model
from tests.families.harness import PLAIN_FP32
from tests.tiny import checkpoint

CPU = torch.device("cpu")
# Full attention, M-RoPE, experts, a sliding window, and a recurrent state.
FAMILIES = ["llama3", "qwen3_vl", "ernie4_5_moe", "gemma3", "qwen3_5"]


@pytest.fixture(autouse=True)
def inference():
    with torch.inference_mode():
        yield


def fresh(family):
    return load_model(checkpoint(family), LoadOptions(**PLAIN_FP32)).model


stock = cache(fresh)


def runner_of(family, fused):
    path = speed_up(fresh(family)) if fused else None
    return (path and path.runner) or TransformersRunner(stock(family), CPU)


def prefilled(runner, *lengths):
    """The next token of sequences that long."""
    caches = [new_cache(runner.model.config) for _ in lengths]
    for length, past in zip(lengths, caches, strict=True):
        runner.compute([Chunk([length % 200] * length, 0, past, logits=0)])
    return [Chunk([7], length, past) for length, past in zip(lengths, caches, strict=True)]


@pytest.mark.parametrize(("family", "fused"), list(product(FAMILIES, [False, True])))
def test_any_mix_of_chunks_gets_the_logits_of_one_pass(family, fused):
    runner, choose = runner_of(family, fused), random.Random(0)
    texts = [[choose.randrange(200) for _ in range(400)] for _ in range(4)]
    expected = [stock(family)(torch.tensor([text]), use_cache=False).logits[0] for text in texts]
    caches, done = [new_cache(runner.model.config) for _ in texts], [0] * len(texts)
    for _ in range(10):
        members, even = choose.sample(range(4), choose.randint(2, 4)), choose.choice([0, 0, 1, 3])
        counts = [even or choose.choice([1, 2, 5, 14, 40]) for _ in members]
        batch = [
            Chunk(texts[i][done[i] : done[i] + count], done[i], caches[i], logits=choose.randint(0, count))
            for i, count in zip(members, counts, strict=True)
        ]
        for i, chunk, logits in zip(members, batch, runner.forward(batch), strict=True):
            done[i] += len(chunk.tokens)
            assert len(logits) == chunk.logits
            if chunk.logits:
                assert_close(logits, expected[i][done[i] - chunk.logits : done[i]], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_sequences_of_different_lengths_share_one_forward(family):
    runner = runner_of(family, fused=False)
    assert [len(group) for group in runner.groups(prefilled(runner, 2, 90, 30))] == [3]


def test_a_long_chat_is_not_padded_against_short_ones():
    groups = padded_groups(prefilled(runner_of("llama3", fused=False), 3000, 5, 20, 9))
    assert [[chunk.position for chunk in group] for group in groups] == [[5, 9, 20], [3000]]


@pytest.mark.parametrize(("family", "fused"), [("gemma3", False), ("qwen3_5", False), ("qwen3_5", True)])
def test_a_failure_spoils_no_other_chunk(family, fused):
    runner = runner_of(family, fused)
    (expected,) = runner.forward(prefilled(runner, 30))
    good, bad = prefilled(runner, 30, 9)
    logits, error = runner.forward([good, Chunk([10**6], bad.position, bad.cache)])
    assert isinstance(error, IndexError)
    assert torch.equal(logits, expected)


def test_a_model_that_ignores_the_mask_is_not_batched():
    runner = TransformersRunner(fresh("llama3"), CPU)
    runner.model.register_forward_pre_hook(
        lambda _, args, inputs: (args, inputs | {"attention_mask": None}), with_kwargs=True
    )
    assert [len(group) for group in runner.groups(prefilled(runner, 2, 90))] == [1, 1]


def test_on_the_kernels_several_tokens_get_the_bits_of_single_steps():
    runner, tokens = runner_of("llama3", fused=True), [7, 8, 9, 10, 11]
    whole, stepped = prefilled(runner, 254, 254)
    singly = [runner.forward([Chunk([token], 254 + i, stepped.cache)])[0] for i, token in enumerate(tokens)]
    assert torch.equal(runner.forward([Chunk(tokens, 254, whole.cache, logits=5)])[0], torch.cat(singly))
