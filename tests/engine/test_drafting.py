"""Drafting saves steps and changes nothing."""

import json
import random
import shutil
from dataclasses import replace
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hub
from hub.backends.transformers import TransformersBackend
from hub.core.options import LoadOptions
from hub.core.request import Sampling
from hub.engine.drafting import Drafter, Ngrams
from hub.engine.inline import InlineRunner
from hub.models.cache_layers import new_cache
from hub.models.loading import load_model
from tests.families.harness import Answer, assistant, greedy, open_model, user
from tests.real_models import TEXT_MODEL
from tests.tiny import checkpoint

FP32 = {"dtype": "float32", "device": "cpu"}
# Full attention, a sliding window, and a recurrent state.
FAMILIES = ["llama3", "gemma3", "qwen3_5"]


@cache
def backend(family, fused, draft="ngram"):
    return open_model(checkpoint(family), fused=fused, draft=draft, **FP32)


def guessing(monkeypatch, truth, seed):
    """Every draft is the true continuation, spoilt at random."""
    choose = random.Random(seed)

    def guess(_drafter, tokens, _forced, most, *_):
        ahead = truth.ids[len(tokens) - truth.finished.prompt_tokens :][: choose.randint(0, most)]
        return [token if choose.random() < 0.8 else 7 for token in ahead], [2] * len(ahead)

    monkeypatch.setattr(Drafter, "_guess", guess)


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=3)
@given(st.integers(0, 99), st.sampled_from([{"temperature": 0}, {}, {"top_k": 5, "presence_penalty": 1}]))
def test_right_and_wrong_guesses_leave_every_token_as_it_was(family, fused, seed, settings):
    """The same draw from the same probabilities, for any seed, is the same distribution."""
    sampling = Sampling(**{"temperature": 1} | settings, seed=seed, max_tokens=40)
    request = replace(greedy(user("Count. " * 30)), sampling=sampling)
    truth = Answer(backend(family, fused, "none").generate(request))
    with pytest.MonkeyPatch.context() as patch:
        guessing(patch, truth, seed)
        drafted = Answer(backend(family, fused).generate(request))
    drafted.assert_equals(truth)
    assert truth.finished.drafted_tokens == 0
    assert len(truth.ids) < 40 or 0 < drafted.finished.accepted_tokens < drafted.finished.drafted_tokens


@pytest.mark.parametrize("family", FAMILIES)
def test_an_answer_stopped_among_drafts_leaves_a_cache_that_a_follow_up_can_use(family):
    request = greedy(user("Hi"), tokens=30)
    truth, warm = Answer(backend(family, True, "none").generate(request)), open_model(checkpoint(family), **FP32)
    with pytest.MonkeyPatch.context() as patch:
        guessing(patch, truth, 0)
        events = warm.generate(request)
        for _ in range(12):
            next(events)
        events.close()
    later = greedy(user("Hi"), assistant(hub.collect(truth.events).text), user("More"))
    answer = Answer(warm.generate(later))
    assert answer.finished.cached_tokens > 0
    answer.assert_equals(Answer(backend(family, True, "none").generate(later)))


def test_the_longest_match_wins_and_a_copy_goes_on():
    tokens, ngrams = [1, 2, 3, 4, 5, 9, 3, 4, 6, 2, 3, 4], Ngrams()
    assert ngrams.find(tokens) == (3, 8)
    assert ngrams.find([*tokens, 5]) == (4, 8)
    assert ngrams.find([*tokens, 5, 77])[0] == 0


@pytest.fixture
def empty_cache():
    return new_cache(load_model(checkpoint("llama3"), LoadOptions(**FP32)).model.config)


def test_a_placeholder_is_never_drafted(empty_cache):
    text = [*range(10, 30), 31, 5, 5, 32]
    assert Drafter({5}, 100, None).propose([*text, *text[:20]], empty_cache, [], 8, 0.1) == [31]


def test_drafting_backs_off_while_it_does_not_pay_and_when_rows_are_dear(empty_cache):
    text, drafter = [*range(10, 30), *range(10, 14)], Drafter((), 100, None)
    assert not drafter.propose(text, empty_cache, [], 8, 0.9)
    drafts = []
    for _ in range(100):
        drafts.append(drafter.propose(text, empty_cache, [], 8, 0.1))
        drafter.settle(0, 1 + len(drafts[-1]))
    assert drafts[0][0] == 14
    assert 0 < sum(map(bool, drafts[20:])) < 10


def test_a_schemas_forced_tokens_take_no_step_of_their_own():
    names = ["a rather long name"]
    schema = {"type": "object", "properties": {names[0]: {"type": "boolean"}}, "required": names}
    request = greedy(user("Hi"), tokens=60, schema=schema)
    answer = Answer(backend("qwen2", True).generate(request))
    answer.assert_equals(Answer(backend("qwen2", True, "none").generate(request)))
    assert list(json.loads(hub.collect(answer.events).text)) == names
    assert answer.finished.accepted_tokens == answer.finished.drafted_tokens > 12


@pytest.mark.parametrize("family", FAMILIES)
def test_a_draft_model_guesses_for_a_larger_one(family, monkeypatch):
    """The model is its own draft, declared to be small, so only a spoilt cache could make a guess wrong."""
    options, request = LoadOptions(**FP32, draft="itself"), greedy(user("Count. " * 60), tokens=30)
    request = replace(request, sampling=replace(request.sampling, presence_penalty=0), thinking=False)

    def load(**changes):
        return lambda: replace(load_model(checkpoint(family), options), **changes)

    both = TransformersBackend(family, load(), options, InlineRunner(), load(placement={"cpu": 1}))
    monkeypatch.setattr(Ngrams, "find", lambda *_: (0, 0))
    answer = Answer(both.generate(request))
    answer.assert_equals(Answer(backend(family, True, "none").generate(request)))
    assert answer.finished.accepted_tokens == answer.finished.drafted_tokens > 15


def test_a_draft_model_is_named_like_any_other_and_needs_the_same_vocabulary(tmp_path):
    twin = shutil.copytree(checkpoint("llama3"), tmp_path / "twin")
    alone = backend("llama3", True).info.memory_bytes
    with hub.load(checkpoint("llama3"), draft=str(twin), **FP32) as model:
        assert (model.info.memory_bytes, model.info.notices) == (2 * alone, ())
    with hub.load(checkpoint("llama3"), draft=str(checkpoint("qwen2")), **FP32) as model:
        assert model.info.memory_bytes == alone
        assert "another vocabulary" in model.info.notices[0]


@pytest.mark.slow
def test_on_real_weights_a_copy_is_drafted_and_is_the_same_text():
    code = "def area(width, height):\n    if width < 0:\n        raise ValueError(width)\n    return width * height\n"
    request = greedy(user(f"Repeat this code exactly:\n```python\n{code}```"), tokens=50)
    answers = []
    for draft in ("ngram", "none"):
        with hub.load(TEXT_MODEL, draft=draft, device="cpu") as model:
            answers.append(Answer(model.generate(request)))
    assert (answers[0].ids, answers[0].logprobs) == (answers[1].ids, answers[1].logprobs)
    assert answers[0].finished.accepted_tokens > 10
