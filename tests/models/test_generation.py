"""The sampling that a model gets where a request is silent."""

import shutil
from dataclasses import replace

import pytest
from transformers import GenerationConfig

from hub.core.events import Notice, TextDelta
from hub.core.request import Request, Sampling
from hub.models.families import family_of
from hub.models.generation import filled_in
from tests.families.harness import Subject, greedy, user
from tests.tiny import checkpoint

INSTRUCT = Sampling(temperature=0.7, top_p=0.8, top_k=20, presence_penalty=1.5, max_tokens=32_768)
THINKING = replace(INSTRUCT, temperature=1.0, top_p=0.95)


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    folder = shutil.copytree(checkpoint("qwen3_5"), tmp_path_factory.mktemp("models") / "qwen")
    (folder / "generation_config.json").unlink()
    return Subject(folder)


@pytest.mark.parametrize(
    ("asked", "shipped", "expected"),
    [
        (Sampling(), {}, INSTRUCT),
        (Sampling(top_k=5), {"temperature": 0.2}, replace(INSTRUCT, temperature=0.2, top_k=5)),
        (Sampling(), {"do_sample": True, "temperature": 0.6}, Sampling(temperature=0.6)),
        (Sampling(), {"do_sample": False}, Sampling(temperature=0)),
        (Sampling(temperature=0), {}, Sampling(temperature=0, max_tokens=32_768)),
    ],
)
def test_the_makers_advice_comes_after_the_request_and_the_checkpoint(asked, shipped, expected):
    assert filled_in(asked, GenerationConfig(**shipped), family_of("qwen3_5"), thinking=False) == expected


def test_a_family_of_which_nothing_is_known_is_greedy():
    assert filled_in(Sampling(), GenerationConfig(), family_of("llama"), thinking=True) == Sampling(temperature=0)


@pytest.mark.parametrize(("thinking", "advice", "other"), [(True, THINKING, INSTRUCT), (False, INSTRUCT, THINKING)])
def test_qwen3_5_samples_as_advised_for_each_mode(qwen, thinking, advice, other):
    def ids(sampling):
        return qwen.answer(Request((user("Hi"),), replace(sampling, seed=1, max_tokens=12), thinking=thinking)).ids

    assert qwen.cold.info.defaults == THINKING
    assert ids(Sampling()) == ids(advice) != ids(other)


def test_a_token_limit_alone_closes_the_reasoning_and_says_so(qwen):
    def answered(**options):
        events = qwen.answer(greedy(user("Hi"), tokens=40, **options)).events
        notices = [event.text for event in events if isinstance(event, Notice)]
        return sum(len(event.tokens) for event in events if isinstance(event, TextDelta)), notices

    tokens, (notice,) = answered()
    assert tokens >= 15 and "Raise the token limit" in notice
    assert answered(thinking_budget=2)[1] == []
