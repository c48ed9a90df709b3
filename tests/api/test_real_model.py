"""The API on SmolLM2-135M, through the scheduler."""

import json
import math
from typing import Literal

import httpx
import openai
import pydantic
import pytest
from transformers import AutoTokenizer

from hub.core.options import LoadOptions
from hub.core.settings import Settings
from hub.engine.scheduler import Scheduler
from hub.service import Service
from tests.api.calls import CLOCK, WEATHER, serve_api
from tests.loopback import wait_until
from tests.real_models import TEXT_COMMIT, TEXT_MODEL, TEXT_REPO


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    options = LoadOptions(device="cpu", dtype="float32", fused=False)
    settings = Settings(models=(TEXT_MODEL,), options=options, data_dir=tmp_path_factory.mktemp("api"))
    with serve_api(Service(settings, Scheduler(active=2, memory_bytes=2**32))) as api:
        yield api


class Verdict(pydantic.BaseModel):
    mood: Literal["glad", "sad"]
    sure: bool


@pytest.mark.slow
def test_a_schema_is_enforced(api):
    messages = [{"role": "user", "content": "Write a poem about rain."}]
    options = {"model": TEXT_MODEL, "messages": messages, "temperature": 0, "max_tokens": 40}
    (choice,) = api.client.chat.completions.parse(response_format=Verdict, **options).choices
    assert isinstance(choice.message.parsed, Verdict)
    assert choice.finish_reason == "stop"


@pytest.mark.slow
def test_a_named_tool_is_called_and_its_result_is_read(api):
    asked = {"role": "user", "content": "Hello."}
    options = {"tools": [CLOCK, WEATHER], "temperature": 0}
    (choice,) = api.ask(messages=[asked], tool_choice=WEATHER, max_tokens=60, **options).choices
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, call.function.name) == ("tool_calls", "weather")
    assert json.loads(call.function.arguments)["city"] in ("Oslo", "Lima")

    def prompt_tokens(result):
        messages = [asked, choice.message, {"role": "tool", "tool_call_id": call.id, "content": result}]
        return api.ask(messages=messages, max_tokens=1, **options).usage.prompt_tokens

    assert prompt_tokens("rain rain rain") == prompt_tokens("rain") + 2


@pytest.mark.slow
def test_a_call_that_the_model_chooses_to_make_follows_the_schema_if_it_is_strict(api):
    def example(city):
        call = {"id": city, "function": {"name": "weather", "arguments": json.dumps({"city": city})}}
        yield from ({"role": "user", "content": f"Weather in {city}?"}, {"role": "assistant", "tool_calls": [call]})
        yield from ({"role": "tool", "tool_call_id": city, "content": "Sun."}, {"role": "assistant", "content": "Sun."})

    def city(strict):
        messages = [*example("Oslo"), *example("Lima"), {"role": "user", "content": "Weather in Rome?"}]
        tools = [WEATHER | {"function": WEATHER["function"] | {"strict": strict}}]
        (call,) = api.ask(messages=messages, tools=tools, temperature=0, max_tokens=40).choices[0].message.tool_calls
        return json.loads(call.function.arguments)["city"]

    assert city(strict=False) == "Rome"
    assert city(strict=True) in ("Oslo", "Lima")


def test_logprobs_are_the_raw_distribution_with_a_row_for_each_token(api):
    def ask(**sampling):
        return api.ask("What is the capital of France?", logprobs=True, top_logprobs=3, **sampling)

    greedy = ask(temperature=0, max_tokens=30)
    rows = greedy.choices[0].logprobs.content
    assert (greedy.choices[0].finish_reason, len(rows)) == ("stop", greedy.usage.completion_tokens)
    assert "".join(row.token for row in rows).startswith(greedy.choices[0].message.content)
    assert all(row.token == row.top_logprobs[0].token for row in rows)
    assert 0 < sum(math.exp(other.logprob) for other in rows[0].top_logprobs) < 1

    (heated,) = ask(temperature=2, top_p=0.1, max_tokens=1).choices[0].logprobs.content
    expected = [other.logprob for other in rows[0].top_logprobs]
    assert [other.logprob for other in heated.top_logprobs] == pytest.approx(expected, abs=1e-3)


def test_a_seed_repeats_an_answer_and_the_prompt_is_cached(api):
    first, again, other = (api.ask("Invent a word.", temperature=1.5, seed=seed, max_tokens=6) for seed in (1, 1, 2))
    assert first.choices[0].message == again.choices[0].message != other.choices[0].message
    cached = [completion.usage.prompt_tokens_details.cached_tokens for completion in (first, again)]
    assert cached[0] < cached[1] <= again.usage.prompt_tokens


def test_n_answers_are_those_of_the_seeds_in_a_row(api):
    def words(**options):
        answer = api.ask("Invent a word.", temperature=1.5, max_tokens=3, **options)
        return [choice.message.content for choice in answer.choices]

    assert words(n=2, seed=1) == words(seed=1) + words(seed=2)


def test_a_begun_answer_goes_on_without_a_token_that_is_ruled_out(api):
    begun = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "The capital of France is"}]
    options = {"messages": begun, "temperature": 0, "max_tokens": 1, "extra_body": {"continue_final_message": True}}
    (paris,) = AutoTokenizer.from_pretrained(TEXT_REPO, revision=TEXT_COMMIT).encode(" Paris")
    assert api.ask(**options).choices[0].message.content == " Paris"
    assert api.ask(logit_bias={paris: -100}, **options).choices[0].message.content != " Paris"


def test_a_short_request_is_answered_while_a_long_one_streams(api):
    endless = {"type": "array", "items": {"type": "integer"}, "minItems": 2000}
    form = {"type": "json_schema", "json_schema": {"name": "numbers", "schema": endless}}
    with api.ask("Count.", response_format=form, stream=True) as long:
        next(long)
        (choice,) = api.ask("What is the capital of France?", temperature=0, stop=" France", max_tokens=12).choices
        assert (choice.message.content, choice.finish_reason) == ("The capital of", "stop")
        assert httpx.get(f"{api.url}/health").json()["active"] == 1
    wait_until(lambda: httpx.get(f"{api.url}/health").json()["active"] == 0)


@pytest.mark.parametrize(
    "options",
    [
        {"messages": [{"role": "user", "content": "word " * 9000}]},
        {"response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "colour"}}}},
        {"chat_template_kwargs": {"chat_template": "{{ 1 }}"}},
        {"mm_processor_kwargs": {"max_pixels": 1}},
    ],
    ids=["too long", "schema", "template", "processor"],
)
def test_what_only_the_engine_can_refuse_is_a_400_even_when_streaming(api, options):
    with pytest.raises(openai.BadRequestError):
        api.ask(stream=True, max_tokens=1, extra_body=options)
