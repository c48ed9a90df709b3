"""Stepping several sequences, and what happens when one of them goes wrong."""

import json
import pickle
import shutil

import pytest
import torch
from transformers import GenerationConfig

from hub.core.errors import OutOfMemory
from hub.core.messages import Message
from hub.core.options import LoadOptions
from hub.core.request import Sampling
from hub.engine.engine import Engine
from hub.engine.sequence import Sequence
from hub.models import generation
from hub.models.anatomy import towers
from hub.models.cache_layers import BLOCK_TOKENS, BlockLayer
from tests.families.harness import PLAIN_FP32, Answer, Subject, film, greedy, open_model, photo, user
from tests.tiny import checkpoint


@pytest.fixture(scope="module")
def subject():
    return Subject(checkpoint("qwen3_vl"))


def new_engine(subject, **options):
    return Engine(subject.stock, LoadOptions(**PLAIN_FP32, **options))


def run_together(engine, sequences):
    while running := [sequence for sequence in sequences if sequence.stage != "done"]:
        engine.step(running)
    outputs = [sequence.drain() for sequence in sequences]
    for sequence in sequences:
        engine.release(sequence)
    return outputs


def test_sequences_stepped_together_equal_each_alone(subject):
    requests = [greedy(user(*media, "Describe."), tokens=6) for media in ([], [photo(1)], [film(1), photo(2)])]
    engine = new_engine(subject)
    for request, events in zip(requests, run_together(engine, [Sequence(engine, r) for r in requests]), strict=True):
        Answer(events).assert_equals(subject.answer(request))


def test_running_out_of_memory_in_a_batch_fails_only_the_cause(subject):
    engine, short = new_engine(subject), greedy(user("Hi"), tokens=8)
    sequences = [Sequence(engine, greedy(user("x" * 200))), Sequence(engine, short)]
    batch_sizes = []

    def starve(_model, _args, inputs, _output):
        """After every layer has appended to its cache."""
        if inputs["input_ids"].shape[1] == 1 and inputs["position_ids"].max() > 100:
            batch_sizes.append(len(inputs["input_ids"]))
            torch.empty(2**60, dtype=torch.uint8)

    with subject.stock.model.register_forward_hook(starve, with_kwargs=True):
        failed, spared = run_together(engine, sequences)
    assert batch_sizes == [2, 1]
    assert isinstance(failed[-1], OutOfMemory)
    Answer(spared).assert_equals(subject.answer(short))


def test_an_exception_reaches_the_caller_and_the_next_request_works(subject):
    backend, request = subject.open(), greedy(user(photo(1), "This?"))

    def explode(*_):
        raise RuntimeError("the second layer broke")

    with subject.stock.model.get_decoder().layers[1].register_forward_hook(explode):  # noqa: SIM117
        with pytest.raises(RuntimeError, match="second layer"):
            list(backend.generate(request))
    Answer(backend.generate(request)).assert_equals(subject.answer(request))


def test_a_question_takes_over_where_reading_ahead_got_to(subject):
    engine, clip = new_engine(subject), film(1, 8)
    ahead = Sequence(engine, greedy(user(clip)), media_only=True)
    for _ in range(4):
        engine.step([ahead])
    read = ahead.drain()[-1]
    engine.release(ahead)
    request = greedy(user(clip, "What happens?"))
    answer = Answer(*run_together(engine, [Sequence(engine, request)]))
    assert 0 < read.done < read.total == read.done + answer.tower_steps
    answer.assert_equals(subject.answer(request))


def test_a_picture_read_ahead_leaves_only_the_question(subject):
    engine, request = new_engine(subject), greedy(user(photo(1), "What is this?"))
    run_together(engine, [Sequence(engine, greedy(user(photo(1))), media_only=True)])
    answer = Answer(*run_together(engine, [Sequence(engine, request)]))
    assert answer.finished.cached_tokens > subject.spans(request)[0].stop
    answer.assert_equals(subject.answer(request))


def test_a_follow_up_resumes_after_the_generated_tokens(subject):
    engine = new_engine(subject)
    first = Answer(*run_together(engine, [Sequence(engine, greedy(user("Hi"), tokens=5))]))
    key = (*subject.prompt_ids(greedy(user("Hi"))), *first.ids)
    assert engine.prefill.prefixes.find(key)[0] == len(key) - 1


def test_the_caches_keep_to_their_size_or_stay_off(subject):
    small, off = new_engine(subject, cache_bytes=1_000_000), new_engine(subject, cache_bytes=0)
    for engine in (small, off):
        run_together(engine, [Sequence(engine, greedy(user(photo(seed), "This?"))) for seed in range(8)])
    assert 0 < small.prefill.prefixes.nbytes <= 500_000
    again = Answer(*run_together(off, [Sequence(off, greedy(user(photo(7), "This?")))]))
    assert (again.finished.cached_tokens, again.tower_steps) == (0, 1)


def test_requests_and_events_pickle(subject):
    request = greedy(user(photo(1), film(1), "These?"))
    events = list(subject.cold.generate(pickle.loads(pickle.dumps(request))))
    assert pickle.loads(pickle.dumps(events)) == events


def test_every_declared_end_token_ends_the_answer(tmp_path):
    request = greedy(user("Hi"), tokens=8)
    ids = Subject(checkpoint("llama3")).answer(request).ids
    folder = shutil.copytree(checkpoint("llama3"), tmp_path / "model")
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [0, ids[3]]}))
    answer = Subject(folder).answer(request)
    assert (answer.ids, answer.finished.reason) == (ids[: ids.index(ids[3]) + 1], "stop")


@pytest.mark.parametrize(
    ("shipped", "expected"),
    [
        ({}, Sampling(temperature=0)),
        ({"do_sample": True, "temperature": 0.6, "top_k": 20}, Sampling(temperature=0.6, top_k=20)),
        ({"do_sample": True, "top_k": 1, "top_p": 0.001}, Sampling(temperature=0)),
    ],
)
def test_the_models_own_sampling_is_the_default(shipped, expected):
    assert generation.default_sampling(GenerationConfig(**shipped)) == expected


def test_checkpoints_too_large_for_the_cache_are_shed_oldest_first():
    hybrid, request = Subject(checkpoint("qwen3_5")), greedy(Message.of("system", "Be brief."), user(photo(1), "This?"))
    roomy = new_engine(hybrid)
    run_together(roomy, [Sequence(roomy, request)])
    backend = hybrid.open(cache_bytes=2 * (roomy.prefill.prefixes.nbytes - 1))
    first, again = (Answer(backend.generate(request)) for _ in range(2))
    assert again.finished.cached_tokens == hybrid.resumable(request, request)
    again.assert_equals(first)


@pytest.mark.parametrize("family", ["qwen3_vl", "minicpmv4_6"])
def test_a_decoder_on_disk_answers_alike(family, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    whole, request = Subject(checkpoint(family)), greedy(user(photo(1), "This?"))
    limit = sum(weight.nbytes for tower in towers(whole.stock.model).values() for weight in tower.parameters())
    spilled = open_model(whole.folder, max_memory={"cpu": limit}, **PLAIN_FP32)
    assert spilled.info.placement["disk"] > 0
    Answer(spilled.generate(request)).assert_equals(whole.answer(request))


def test_minicpm_keeps_its_own_name():
    assert Subject(checkpoint("minicpm")).cold.info.family == "minicpm"


def test_a_block_layer_grows_without_losing_anything():
    layer, keys = BlockLayer(), torch.randn(1, 2, 3 * BLOCK_TOKENS, 4)
    for chunk in keys.split(100, dim=2):
        held_keys, held_values = layer.update(chunk, -chunk)
    assert torch.equal(held_keys, keys)
    assert torch.equal(held_values, -keys)
    assert layer.key_buffer.is_contiguous()
    assert layer.key_buffer.shape[2] % BLOCK_TOKENS == 0
