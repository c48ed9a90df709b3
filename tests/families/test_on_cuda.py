"""The promises with each family on an emulated GPU, beside stock `generate` on the CPU."""

from dataclasses import replace
from functools import cached_property

import pytest
import torch

from hub.core.options import LoadOptions
from hub.core.request import Sampling
from hub.models.loading import load_model
from hub.models.machine import Memory
from tests.families.emulated_cuda import GPU, EmulatedCuda
from tests.families.harness import PLAIN_FP32, Subject, greedy, user
from tests.families.promises import TextPromises, VisionPromises
from tests.tiny import TEXT_FAMILIES, VISION_FAMILIES, checkpoint

pytestmark = pytest.mark.slow


class GpuSubject(Subject):
    @cached_property
    def served(self):
        loaded = load_model(self.folder, LoadOptions(**PLAIN_FP32))
        if "moe" in loaded.family:  # Left to choose, transformers would ask the driver about the card.
            loaded.model.set_experts_implementation("eager")
        return replace(loaded, model=loaded.model.to(GPU), device=GPU, placement={str(GPU): loaded.placement["cpu"]})


@pytest.fixture(autouse=True)
def emulation(monkeypatch):
    """A GPU's steps are made as small as a CPU's, so that the promises' prompts still take several."""
    monkeypatch.setattr("hub.models.generation.device_memory", lambda _name: Memory(10**10, 10**10))
    monkeypatch.setattr("hub.engine.prefill.GPU_CHUNK_TOKENS", 512)
    monkeypatch.setattr("hub.engine.vision.GPU_TILES_A_STEP", 1)
    with EmulatedCuda():
        yield


@pytest.mark.parametrize(
    "misstep",
    [
        lambda gpu, cpu: gpu + cpu,
        lambda gpu, cpu: torch.cat([gpu[:1], cpu]),
        lambda gpu, cpu: cpu[gpu],
        lambda gpu, cpu: cpu.sum().add_(gpu.sum()),
        lambda gpu, cpu: torch.zeros_like(gpu) * torch.arange(gpu.sum() + 1),
        lambda gpu, cpu: gpu.new_ones(2).float().numpy(),
    ],
)
def test_the_emulation_refuses_what_cuda_does(misstep):
    cpu = torch.arange(2)
    gpu = cpu.to("cuda")
    assert (gpu[cpu] * cpu.sum()).device == GPU
    assert gpu.cpu().numpy().tolist() == cpu.numpy().tolist()
    with pytest.raises((RuntimeError, TypeError), match="cuda:0"):
        misstep(gpu, cpu)


class OnCuda:
    # These load for themselves, and bitsandbytes and transformers' loader need the real driver.
    test_quantized_loads_smaller_and_answers = test_text_only_answers_alike_without_the_tower = None

    def test_sampling_under_a_schema_draws_what_it_does_on_the_cpu(self, subject):
        sampling = Sampling(temperature=1, top_p=0.9, repetition_penalty=1.2, presence_penalty=1, seed=1, max_tokens=9)
        request = replace(greedy(user("Hi"), schema={"type": "object"}, thinking=False), sampling=sampling)
        assert (subject.cold.info.device, subject.served.model.device) == (str(GPU), GPU)
        subject.answer(request).assert_equals(Subject(subject.folder).answer(request))


class TestText(OnCuda, TextPromises):
    @pytest.fixture(scope="class", params=TEXT_FAMILIES)
    @classmethod
    def subject(cls, request):
        return GpuSubject(checkpoint(request.param))


class TestVision(OnCuda, VisionPromises):
    @pytest.fixture(scope="class", params=VISION_FAMILIES)
    @classmethod
    def subject(cls, request):
        return GpuSubject(checkpoint(request.param))
