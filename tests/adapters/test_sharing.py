"""An adapter and its base: one copy of the weights, and never each other's answers."""

import gc
import weakref
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import permutations, zip_longest

import pytest

from hub.backends.registry import open_backend
from hub.core.errors import Busy, InvalidRequest
from hub.core.events import Prompted
from hub.core.generators import drain
from hub.core.options import LoadOptions
from hub.core.settings import Settings
from hub.engine.fast_path import FUSED
from hub.engine.inline import InlineRunner
from hub.kernels.modules import Linear
from hub.service import OWNER, ModelSpec, Service
from hub.service.model_pool import ModelPool
from tests.adapters.training import ABOUT_A_PICTURE, QUESTION, train
from tests.families.harness import Answer, greedy
from tests.tiny import checkpoint

slow = pytest.mark.slow


class Watching(InlineRunner):
    """Knows each engine for as long as anything else does."""

    def __init__(self):
        self.engines = []

    def load(self, build):
        engine = build()
        self.engines.append(weakref.ref(engine))
        return engine


class App:
    def __init__(self, options, **settings):
        self.runner, self._options = Watching(), LoadOptions(device="cpu", threads=1, **options)
        settings = Settings(models=("acme/unused",), speech_model="none", **settings)
        self.service = Service(settings, self.runner, open_backend)

    def spec(self, folder):
        return ModelSpec(str(folder), self._options)

    def load(self, folder):
        drain(self.service.load(OWNER, self.spec(folder)))

    def events(self, folder, message=QUESTION):
        return self.service.generate(OWNER, self.spec(folder), greedy(message))

    def answer(self, folder, message=QUESTION):
        return Answer(self.events(folder, message))

    def ready(self):
        return {status.spec.name for status in self.service.catalog.models(OWNER) if status.state == "ready"}


@pytest.fixture
def app(tmp_path):
    with ExitStack() as apps:

        def start(resident_bytes=10**9, **options):
            started = App(options, resident_bytes=resident_bytes, data_dir=tmp_path / "data")
            apps.enter_context(closing(started.service))
            return started

        yield start


def weights(engine):
    """The bytes of each of a model's matrices, by address."""
    model = engine().loaded.model
    tensors = [*model.parameters(), *(layer.weights.values for layer in model.modules() if isinstance(layer, Linear))]
    return {tensor.data_ptr(): tensor.nbytes for tensor in tensors}


@pytest.mark.parametrize("adapter_first", [True, pytest.param(False, marks=slow)])
@pytest.mark.parametrize(
    "options",
    [
        {"quant": "4bit"},
        *(pytest.param(options, marks=slow) for options in ({}, {"quant": "8bit"}, {"dtype": "float32"})),
        *(pytest.param({"fused": False, "quant": quant}, marks=slow) for quant in ("none", "4bit")),
    ],
    ids=str,
)
def test_the_two_share_their_weights_and_answer_as_each_does_alone(app, base, trained, options, adapter_first):
    together, order = app(**options), [trained, base][:: 1 if adapter_first else -1]
    answers = [together.answer(folder) for folder in order]
    first, second = map(weights, together.runner.engines)
    assert first == second
    assert answers[0].logprobs != pytest.approx(answers[1].logprobs, abs=0.05)
    for folder, answer in zip(order, answers, strict=True):
        answer.assert_equals(app(**options).answer(folder))
        info = together.service.catalog.info(OWNER, together.spec(folder))
        assert (info.path == FUSED, info.notices) == (options.get("fused", True), ())


@slow
def test_no_cache_mixes_them_even_when_they_are_stepped_in_turn(app, tmp_path):
    base = checkpoint("smolvlm")
    tuned, together = train(base, tmp_path / "tuned", message=ABOUT_A_PICTURE), app(dtype="float32")
    alone = [app(dtype="float32").answer(folder, ABOUT_A_PICTURE) for folder in (base, tuned)]
    for warm in (False, True):
        streams = zip(
            *zip_longest(*(together.events(folder, ABOUT_A_PICTURE) for folder in (base, tuned))), strict=True
        )
        for events, expected in zip(streams, alone, strict=True):
            answer = Answer(filter(None, events))
            answer.assert_equals(expected)
            assert (answer.finished.cached_tokens > 0) is warm


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@slow
def test_the_weights_stay_for_the_other_and_go_with_the_last(app, base, trained, order):
    together, folders = app(), (base, trained)
    answers = [together.answer(folder) for folder in folders]
    table = weakref.ref(together.runner.engines[0]().loaded.model.get_input_embeddings())
    together.service.unload(OWNER, together.spec(folders[order[0]]))
    together.answer(folders[order[1]]).assert_equals(answers[order[1]])
    together.answer(folders[order[0]]).assert_equals(answers[order[0]])
    assert together.runner.engines[2]().loaded.model.get_input_embeddings() is table()
    for folder in folders:
        together.service.unload(OWNER, together.spec(folder))
    gc.collect()
    assert table() is None


@slow
def test_a_base_cannot_be_deleted_from_under_its_adapter(published, app):
    (together := app()).load("acme/pirate")
    with pytest.raises(InvalidRequest, match="in memory as the base of acme/pirate"):
        together.service.model_hub.delete(OWNER, "acme/base")


def test_the_budget_counts_shared_weights_once(app, base, trained, adapter):
    probe = app()
    probe.load(trained)
    size, other = probe.service.catalog.info(OWNER, probe.spec(trained)).memory_bytes, checkpoint("qwen3")
    together = app(resident_bytes=int(1.3 * size))
    for folder in (trained, base, adapter):
        together.load(folder)
    assert together.ready() == set(map(str, (trained, base, adapter)))
    together.load(other)
    assert together.ready() == {str(other)}


def test_an_idle_base_is_not_room_for_its_own_adapter(base, trained):
    reclaimable = []

    def watching(name, options, host):
        def share(key):
            shared = host.share(key)
            reclaimable.append(host.idle_bytes())
            return shared

        return open_backend(name, options, replace(host, share=share))

    options = LoadOptions(device="cpu", threads=1, fused=False)
    with closing(ModelPool(InlineRunner(), {"chat": watching}, 10**9)) as pool:
        for folder in (base, trained):
            with pool.hold(ModelSpec(str(folder), options)) as loading:
                drain(loading)
        assert reclaimable == [0, 0] and pool.idle_bytes() > 0


@slow
def test_an_adapter_loads_beside_its_busy_base_where_another_model_could_not(app, base, trained):
    together = app(resident_bytes=1)
    with closing(together.events(base)) as answering:
        next(event for event in answering if isinstance(event, Prompted))
        together.load(trained)
        with pytest.raises(Busy):
            together.load(checkpoint("qwen3"))
    assert together.ready() == {str(base), str(trained)}


@slow
def test_what_an_adapter_replaces_stays_as_it_was_in_the_base(app, tmp_path):
    base, stacks = checkpoint("ernie4_5_moe"), ["experts.gate_up_proj", "experts.down_proj"]
    settings = {"target_modules": ["embed_tokens", "lm_head"], "modules_to_save": ["norm"], "target_parameters": stacks}
    tuned = train(base, tmp_path / "tuned", **settings)
    for quant in ("none", "8bit"):
        alone = {folder: app(quant=quant).answer(folder) for folder in (base, tuned)}
        for order in permutations(alone):
            together = app(quant=quant)
            for folder in order:
                together.load(folder)
            for folder, expected in alone.items():
                together.answer(folder).assert_equals(expected)


@slow
def test_a_base_that_runs_from_disk(app, base, tmp_path):
    tuned = train(base, tmp_path / "tuned", use_dora=True, modules_to_save=["lm_head"])
    spilling = app(dtype="float32", max_memory={"cpu": 200_000})
    for folder in (base, tuned):
        spilling.answer(folder).assert_equals(app(dtype="float32").answer(folder))
        assert "disk" in spilling.service.catalog.info(OWNER, spilling.spec(folder)).placement


@slow
def test_dora_on_a_4_bit_base_that_has_answered_without_the_kernels(app, base, tmp_path):
    """bitsandbytes repacks its weights at their first use on some CPUs."""
    tuned, used, unused = train(base, tmp_path / "a", use_dora=True), *(app(quant="4bit", fused=False) for _ in "ab")
    before = used.answer(base)
    late, alone = (one.answer(tuned).logprobs[:10] for one in (used, unused))
    assert late == pytest.approx(alone, abs=0.1)
    used.answer(base).assert_equals(before)
