"""What is decided about NVIDIA cards, from what torch and the driver say of them. No card is needed, or used."""

import sys
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest
import torch

import hub
from hub.core.errors import InvalidRequest, OutOfMemory
from hub.core.options import LoadOptions
from hub.core.settings import Settings
from hub.models.catalog import advice_on, default_model
from hub.models.devices import chosen_gpus, is_out_of_memory, release_memory, weight_dtype
from hub.models.fit import free_room
from hub.models.generation import default_cache_bytes
from hub.models.gpus import unusable_gpus
from hub.models.machine import host_memory
from hub.models.placement import weight_budgets
from hub.service.budgets import pool_budget, queue_budget, request_budget
from tests.tiny import checkpoint

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the driver's stand-in is a shell script")

GB = 10**9
PYPI_BUILD = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@dataclass
class Card:
    name: str
    capability: tuple[int, int]
    total_memory: int
    reserved: int = 0


@dataclass
class Cuda:
    """`touched` has the cards on which the real calls would have made a context."""

    cards: list[Card]
    current: int = 0
    touched: set[int] = field(default_factory=set)

    def card(self, name):
        return self.cards[torch.device(name).index]

    def mem_get_info(self, name):
        self.touched.add(torch.device(name).index)
        return self.card(name).total_memory - self.card(name).reserved, self.card(name).total_memory

    @contextmanager
    def device(self, name):
        before, self.current = self.current, torch.device(name).index
        yield
        self.current = before


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def build(*cards, listed="", cuda_version="13.0"):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listed}'\nexit {0 if listed else 9}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.version, "cuda", cuda_version)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        cuda = Cuda(list(cards))
        for name, call in {
            "is_available": lambda: bool(cards),
            "device_count": lambda: len(cards),
            "get_arch_list": lambda: PYPI_BUILD,
            "get_device_capability": lambda name: cuda.card(name).capability,
            "get_device_name": lambda name: cuda.card(name).name,
            "get_device_properties": cuda.card,
            "memory_reserved": lambda name: cuda.card(name).reserved,
            "memory_allocated": lambda name: cuda.card(name).reserved,
            "mem_get_info": cuda.mem_get_info,
            "device": cuda.device,
            "empty_cache": lambda: cuda.touched.add(cuda.current),
        }.items():
            monkeypatch.setattr(torch.cuda, name, call)
        return cuda

    return build


def test_a_named_card_is_the_only_one_touched_and_gives_the_budgets(machine):
    cuda = machine(Card("A100", (8, 0), 80 * GB), Card("RTX 4060", (8, 9), 8 * GB, reserved=GB))
    options = LoadOptions(device="cuda:1", max_memory={"1": 5 * GB})
    settings = Settings(options=options)
    assert (pool_budget(settings), request_budget(settings)) == (4.8 * GB, 2 * GB)
    assert queue_budget(settings) == host_memory().total // 4
    assert not cuda.touched

    assert default_model("cuda:1") == "Qwen/Qwen3-VL-2B-Instruct"
    assert not advice_on(default_model("cuda:1"), "cuda:1")
    assert (free_room(options).gpu, weight_dtype(options)) == (7 * GB, torch.bfloat16)
    assert list(weight_budgets(options, 0)) == ["cuda:1", "cpu"]
    assert default_cache_bytes(SimpleNamespace(device=torch.device("cuda:1"))) == 1.05 * GB
    assert cuda.touched == {1}
    cuda.touched.clear()
    release_memory()
    assert cuda.touched == {1}


def test_the_cpu_and_other_engines_get_their_budgets_from_the_ram(machine):
    machine(Card("A100", (8, 0), 80 * GB))
    for options in (LoadOptions(device="cpu"), LoadOptions(engine="llama.cpp")):
        assert pool_budget(Settings(options=options)) == host_memory().total * 3 // 5


@pytest.mark.parametrize(
    ("capability", "told"),
    [((6, 1), "--torch-backend=cu126"), ((3, 7), "No current build"), ((11, 0), "--torch-backend=auto")],
)
def test_a_card_that_torch_has_no_code_for_is_passed_over(machine, capability, told):
    machine(Card("Odd card", capability, 8 * GB), Card("RTX 4060", (8, 9), 8 * GB), Card("Next", (13, 0), 8 * GB))
    assert chosen_gpus(LoadOptions()) == ["cuda:1", "cuda:2"]
    assert chosen_gpus(LoadOptions(device="cuda:0")) == []
    (notice,) = unusable_gpus()
    assert notice.startswith("The Odd card is not used") and told in notice
    assert unusable_gpus("cuda:1") == unusable_gpus("cpu") == []
    with pytest.raises(InvalidRequest, match="Choose from: auto, cpu, cuda:1, cuda:2"):
        chosen_gpus(LoadOptions(device="cuda:7"))


@pytest.mark.parametrize(
    ("device", "cuda_version", "cause"),
    [("auto", None, "built without CUDA"), ("cuda:1", "13.0", "CUDA 13.0 does not start on driver 535.54")],
)
def test_a_card_that_torch_cannot_see_gives_the_cpu_and_the_command(machine, device, cuda_version, cause):
    folder = checkpoint("llama3")
    machine(listed="NVIDIA RTX 3060, 535.54\nNVIDIA RTX 3060, 535.54", cuda_version=cuda_version)
    with hub.load(folder, device=device, fused=False) as model:
        (notice,) = [notice for notice in model.info.notices if "RTX 3060" in notice]
        assert model.info.device == "cpu"
    assert cause in notice
    assert f'uv pip install --python "{sys.executable}" --torch-backend=auto' in notice


def test_a_hidden_card_or_a_driver_without_one_is_no_problem(machine, monkeypatch):
    machine()
    assert unusable_gpus() == []
    machine(listed="NVIDIA RTX 3060, 535.54")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert unusable_gpus() == []


@pytest.mark.parametrize(
    ("message", "full"),
    [
        ("MPS backend out of memory (MPS allocated: 17.8 GB, other allocations: 384 KB, max allowed: 18.1 GB).", True),
        ("Invalid buffer size: 14.90 GB", True),
        ("DefaultCPUAllocator: not enough memory: you tried to allocate 9437184 bytes.", True),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("CUDA error: an illegal memory access was encountered", False),
    ],
)
def test_a_lack_of_memory_is_known_on_every_device(message, full):
    assert is_out_of_memory(RuntimeError(message)) == full


def test_a_macs_lack_of_memory_is_explained_in_a_load_and_in_an_answer(monkeypatch):
    from transformers import LlamaForCausalLM

    def fail(*args, **kwargs):
        raise RuntimeError("MPS backend out of memory (MPS allocated: 17.8 GB)")

    with hub.load(checkpoint("llama3"), fused=False) as model:
        for method in ("__call__", "from_pretrained"):
            monkeypatch.setattr(LlamaForCausalLM, method, fail)
        with pytest.raises(OutOfMemory, match="This request ran out of memory"):
            model.ask("Hello")
    with pytest.raises(OutOfMemory, match="Memory ran out while the model loaded"):
        hub.load(checkpoint("llama3"), fused=False)
