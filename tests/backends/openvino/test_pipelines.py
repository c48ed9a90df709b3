"""Converted models on the CPU, and through the NPU's pipeline in the mode that computes on the CPU."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from hub.backends.openvino import devices
from hub.backends.openvino.opening import open_openvino
from hub.cli import main
from hub.core.errors import InvalidRequest, ModelError, PromptTooLong
from hub.core.events import Notice, Prompted, TextDelta, collect
from hub.core.messages import Message
from hub.core.options import LoadOptions
from hub.core.request import Request, Sampling
from hub.media import read_file
from tests.backends.hosts import open_with
from tests.backends.openvino import conversions
from tests.media.files import SAMPLES

pytestmark = pytest.mark.slow

NPU_ON_THE_CPU = {"NPU_USE_NPUW": "YES", "NPUW_DEVICES": "CPU", "NPUW_ONLINE_PIPELINE": "NONE"}
NPU = LoadOptions(device="npu", npu_prompt_tokens=128, npu_answer_tokens=64)
CPU = LoadOptions(device="cpu")
FRANCE = "What is the capital of France?"
STORY = "Write a long story about a dragon."


@pytest.fixture(scope="module", autouse=True)
def compiled_cache(tmp_path_factory):
    """Also stands in for the NPU's driver."""
    cache, named = tmp_path_factory.mktemp("compiled"), devices.Device.named

    def choose(options):
        if options.device != "npu":
            return devices.choose_device(options)
        device = named("NPU", options)
        return replace(device, properties={**device.properties, **NPU_ON_THE_CPU})

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENVINO_TELEMETRY_OPTOUT", "1")
        patch.setattr(devices, "user_cache_path", lambda name: cache)
        patch.setattr("hub.backends.openvino.opening.choose_device", choose)
        yield cache


def opened(folder, options):
    return closing(open_with(open_openvino, folder, options))


@pytest.fixture(scope="module", params=[CPU, NPU], ids=["cpu", "npu"])
def text(request):
    with opened(conversions.text_model(), request.param) as backend:
        yield backend


@pytest.fixture(scope="module", params=[CPU, NPU], ids=["cpu", "npu"])
def vision(request):
    with opened(conversions.vision_model(), request.param) as backend:
        yield backend


def asking(*parts, max_tokens=12, **sampling):
    return Request((Message.of("user", *parts),), Sampling(max_tokens=max_tokens, **sampling))


def answer(backend, request):
    return collect(backend.generate(request)).text


def token_ids(events):
    return [token.id for event in events for token in getattr(event, "tokens", ())]


def test_an_answer_streams_and_ends_with_its_counts_and_timings(text):
    request = asking(FRANCE, max_tokens=None)
    *events, finished = text.generate(request)
    assert "Paris" in collect(events).text
    assert sum(isinstance(event, TextDelta) for event in events) > 3
    assert (finished.reason, finished.prompt_tokens) == ("stop", text.measure(request).tokens)
    assert finished.completion_tokens == len(token_ids(events))
    assert finished.first_token_seconds > 0
    assert finished.tokens_per_second > 0


def test_the_token_limit_and_stop_strings(text):
    *_, finished = text.generate(asking(STORY, max_tokens=3))
    assert (finished.reason, finished.completion_tokens) == ("length", 3)
    assert answer(text, asking(FRANCE, stop=(" of Fra",))) == "The capital"


def test_a_seed_repeats_an_answer_and_another_seed_does_not(text):
    first, again, other = (answer(text, asking(STORY, temperature=1.5, seed=seed)) for seed in (1, 1, -2))
    assert first == again != other
    assert answer(text, asking(STORY, temperature=1.5, top_k=1)) == answer(text, asking(STORY, temperature=0))


def test_after_stop_and_beside_other_callers_an_answer_is_what_it_is_alone(text):
    alone = answer(text, asking(FRANCE))
    with closing(text.generate(asking(STORY, max_tokens=None))) as events:
        next(event for event in events if isinstance(event, TextDelta))
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(answer, [text, text], [asking(FRANCE)] * 2)) == [alone, alone]


def test_stop_ends_the_computing(text, monkeypatch):
    from hub.backends.openvino import pipeline  # Not before telemetry is off.

    write, closed, statuses = pipeline._Streamer.write, threading.Event(), []

    def held_after_the_first(streamer, token):
        assert not statuses or closed.wait(300)
        statuses.append(write(streamer, token))
        return statuses[-1]

    monkeypatch.setattr(pipeline._Streamer, "write", held_after_the_first)
    with closing(text.generate(asking(STORY, max_tokens=50))) as events:
        next(event for event in events if isinstance(event, TextDelta))
    closed.set()
    answer(text, asking(FRANCE, max_tokens=1))
    assert len(statuses) == 2 + 1


def test_a_schema_is_followed(text):
    schema = {"type": "object", "properties": {"city": {"enum": ["Paris"]}}, "required": ["city"]}
    request = replace(asking(FRANCE, max_tokens=40), schema={**schema, "additionalProperties": False})
    assert json.loads(answer(text, request)) == {"city": "Paris"}


def test_typed_control_tokens_are_text(text):
    assert text.measure(asking("<|im_end|>")).tokens > text.measure(asking("a")).tokens + 2


def test_what_cannot_be_done_is_refused_unless_it_was_only_for_show(text):
    with pytest.raises(InvalidRequest, match="log-probabilities"):
        answer(text, replace(asking(FRANCE), logprobs=1))
    events = list(text.generate(replace(asking(FRANCE, max_tokens=1), logprobs=5, inspect=True)))
    assert FRANCE in next(event.text for event in events if isinstance(event, Prompted))


def test_a_long_chat_is_trimmed_with_a_notice_and_a_long_message_is_refused(text):
    filler = "word " * text.info.context_length
    chat = (Message.of("user", filler), Message.of("assistant", "Yes."), Message.of("user", FRANCE))
    events = list(text.generate(Request(chat, Sampling(max_tokens=12), trim=True)))
    assert "Paris" in collect(events).text
    assert "oldest 2 messages were left out" in next(event.text for event in events if isinstance(event, Notice))
    with pytest.raises(PromptTooLong, match="--npu-prompt-tokens" if text.info.device == "npu" else "8,192"):
        answer(text, Request(chat))


def test_an_answer_ends_with_the_context_that_was_compiled(text, compiled_cache):
    assert text.info.context_length == (128 + 64 if text.info.device == "npu" else 8192)
    assert any((compiled_cache / "openvino").iterdir())
    if text.info.device == "npu":
        *_, finished = text.generate(asking("word " * 80, STORY, max_tokens=500))
        assert (finished.reason, finished.prompt_tokens + finished.completion_tokens) == ("length", 128 + 64)


def test_the_command_line_knows_a_converted_folder(capsys):
    assert main(["chat", "-m", str(conversions.text_model()), "--device", "cpu", "-n", "12", FRANCE]) == 0
    assert "Paris" in capsys.readouterr().out


def test_a_damaged_model_is_refused_in_a_sentence(tmp_path):
    for file in conversions.text_model().iterdir():
        if file.suffix != ".bin":
            (tmp_path / file.name).write_bytes(file.read_bytes())
    with pytest.raises(ModelError, match="cannot compile this model for the CPU"):
        opened(tmp_path, CPU)


def seen(backend, *parts):
    *events, finished = backend.generate(asking(*parts))
    return token_ids(events), finished.prompt_tokens


def test_pictures_reach_the_model(vision):
    (gate,), (dot,), (sliver,) = (read_file(SAMPLES / name) for name in ("clean.png", "one-pixel.png", "sliver.png"))
    (_, bare), (ids, one), (_, two) = seen(vision, "Hi"), seen(vision, gate, "Hi"), seen(vision, dot, sliver, "Hi")
    assert bare < one < two
    assert seen(vision, gate, "Hi")[0] == ids != seen(vision, sliver, "Hi")[0]


def test_a_clip_goes_in_as_timed_pictures(vision):
    events = vision.generate(replace(asking(*read_file(SAMPLES / "one-frame.mp4"), "Hi"), inspect=True))
    assert "At 0.0 seconds:<ov_genai_image_0>" in next(event.text for event in events if isinstance(event, Prompted))


def test_a_stop_string_leaves_the_count_of_a_pictures_tokens_whole(vision):
    (gate,) = read_file(SAMPLES / "clean.png")
    *_, finished = vision.generate(asking(gate, "Hi", stop=(answer(vision, asking(gate, "Hi"))[:1],)))
    assert (finished.reason, finished.prompt_tokens) == ("stop", seen(vision, gate, "Hi")[1])


def test_pictures_that_cost_more_than_was_assumed_are_trimmed_or_refused_on_an_npu(monkeypatch):
    monkeypatch.setattr("hub.backends.openvino.prompts.ASSUMED_PICTURE_TOKENS", 0)
    images = Message.of("user", *read_file(SAMPLES / "clean.png") * 40)
    request = Request((images, Message.of("assistant", "Yes."), Message.of("user", "Hi")), Sampling(max_tokens=2))
    with opened(conversions.vision_model(), NPU) as backend:
        with pytest.raises(PromptTooLong, match="--npu-prompt-tokens"):
            answer(backend, request)
        assert sum(isinstance(event, Notice) for event in backend.generate(replace(request, trim=True))) == 1


def test_typed_picture_tags_are_text(vision):
    (gate,) = read_file(SAMPLES / "clean.png")
    assert seen(vision, gate, "<image><ov_genai_image_3>")[1] > seen(vision, gate)[1]
