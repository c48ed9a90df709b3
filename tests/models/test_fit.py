import re
import shutil
from dataclasses import replace

import pytest
import torch
from transformers import LlamaConfig

from hub.core.errors import OutOfMemory
from hub.core.options import LoadOptions
from hub.hf import fetch_config, parse_model
from hub.models import catalog
from hub.models.catalog import CPU_DEFAULT, SUGGESTIONS, advice_on, best_for_gpu, default_model
from hub.models.checkpoint import read_checkpoint
from hub.models.fit import FreeMemory, estimate, free_room, require_fit, verdicts
from hub.models.loading import load_model
from hub.models.machine import Memory
from hub.models.needs import Needs
from hub.models.placement import main_device, plan_devices
from hub.models.sizing import packed_layers
from tests.real_models import TEXT_MODEL
from tests.tiny import TEXT_FAMILIES, VISION_FAMILIES, checkpoint

GB = 10**9
CPU = LoadOptions(device="cpu", dtype="float32")
SIZES = {"none": 16 * GB, "8bit": 9 * GB, "4bit": 6 * GB}
NEEDS = Needs(
    family="acme",
    vision=False,
    video=False,
    context_length=8192,
    parameters=8 * GB,
    weights_bytes=SIZES,
    loaded_bytes=SIZES,
    cache_bytes=GB,
)


def test_a_real_model_is_sized_from_its_config_alone(tmp_path):
    shutil.copy(fetch_config(parse_model(TEXT_MODEL)) / "config.json", tmp_path)
    needs = estimate(tmp_path, CPU)
    assert [round(size / 1e6) for size in needs.weights_bytes.values()] == [269, 163, 110]
    assert (needs.family, needs.vision, needs.context_length, needs.parameters) == ("llama", False, 8192, 134_515_008)


@pytest.mark.parametrize("quant", ["8bit", "4bit"])
def test_the_scales_are_counted(quant):
    model = load_model(checkpoint("llama2"), replace(CPU, quant=quant)).model
    saved = [tensor for name, tensor in model.state_dict().items() if name.endswith(("SCB", "absmax"))]
    expected = model.get_memory_footprint() + sum(tensor.nbytes for tensor in saved)
    assert estimate(checkpoint("llama2"), CPU).loaded_bytes[quant] == expected > model.get_memory_footprint()


@pytest.mark.parametrize("family", ["llama3", "qwen3", "mistral", "gemma3", "qwen3_5"])
def test_the_cache_is_counted_by_the_kind_of_layer(family, monkeypatch):
    monkeypatch.setattr("hub.models.sizing.CACHE_TOKENS", 200)
    with torch.inference_mode():
        cache = load_model(checkpoint(family), CPU).model(input_ids=torch.ones(1, 200, dtype=torch.long)).cache
    held = sum(layer.keys.nbytes + layer.values.nbytes for layer in cache.layers if hasattr(layer, "keys"))
    assert estimate(checkpoint(family), CPU).cache_bytes == pytest.approx(held, rel=0.05)


@pytest.mark.parametrize(("family", "video"), [("qwen3_5", True), ("smolvlm", True), ("paddleocr_vl", False)])
def test_what_a_model_accepts(family, video):
    needs = estimate(checkpoint(family), CPU)
    assert (needs.vision, needs.video) == (True, video)


@pytest.mark.parametrize(
    ("room", "outcomes"),
    [
        (FreeMemory(cpu=32 * GB), "fits fits fits"),
        (FreeMemory(cpu=17 * GB), "no fits fits"),
        (FreeMemory(cpu=4 * GB), "no no no"),
        (FreeMemory(gpu=8 * GB, cpu=32 * GB), "offload offload fits"),
        (FreeMemory(gpu=8 * GB, cpu=8 * GB), "no offload fits"),
        (FreeMemory(cpu=32 * GB, cpu_limit=6 * GB, disk=100 * GB), "offload no fits"),
        (FreeMemory(cpu=GB, cpu_limit=GB, disk=100 * GB), "no no no"),
    ],
)
def test_verdicts(room, outcomes):
    assert [verdict.outcome for verdict in verdicts(NEEDS, room).values()] == outcomes.split()


@pytest.mark.parametrize(
    ("room", "told"),
    [
        (FreeMemory(cpu=12 * GB), r"^acme/big needs 17 GB, and 11 GB are available\. It fits in 8-bit"),
        (FreeMemory(cpu=9 * GB), "It fits in 4-bit"),
        (FreeMemory(gpu=6 * GB, cpu=8 * GB), "It fits with offload in 4-bit"),
        (FreeMemory(cpu=2 * GB), "Even in 4-bit it needs 7.0 GB"),
    ],
)
def test_a_refusal_names_the_precision_that_would_fit(room, told):
    with pytest.raises(OutOfMemory, match=told):
        require_fit("acme/big", NEEDS, "none", room)


def test_a_refusal_under_max_memory_quotes_that_limit():
    with pytest.raises(OutOfMemory, match=r"take 9\.0 GB, and 7\.0 GB are allowed\. It fits in 4-bit"):
        require_fit("acme/big", NEEDS, "8bit", FreeMemory(cpu=32 * GB, cpu_limit=7 * GB, disk=100 * GB))


def test_the_disk_counts_only_when_asked_for():
    assert free_room(CPU).disk == 0
    room = free_room(replace(CPU, max_memory={"cpu": 123}))
    assert (room.gpu, room.cpu_limit, room.disk > 0) == (0, 123, True)


@pytest.mark.parametrize(
    ("quant", "shares", "devices"),
    [
        ("none", {"cuda:0": 2, "cuda:1": 2, "cpu": 9}, {"cuda:0"}),
        ("none", {"cuda:0": 0.5, "cuda:1": 2, "cpu": 9}, {"cuda:1"}),
        ("none", {"cuda:0": 0.9, "cuda:1": 0.9, "cpu": 9}, {"cuda:0", "cuda:1"}),
        ("none", {"xpu:0": 0.6, "cpu": 9}, {"xpu:0", "cpu"}),
        ("none", {"mps": 0.6}, {"mps", "disk"}),
        ("4bit", {"cuda:0": 0.9, "cpu": 9}, {"cuda:0", "cpu"}),
    ],
)
def test_devices_fill_in_order(quant, shares, devices):
    """Planning needs no GPU. `shares` are the budgets, in sizes of the model."""
    found = read_checkpoint(checkpoint("llama2"), CPU)
    skeleton, size = found.skeleton(), estimate(found.folder, CPU).loaded_bytes[quant]
    budgets = {name: share * size for name, share in shares.items()}
    plan = plan_devices(skeleton, size, packed_layers(found, skeleton, quant), torch.float32, budgets)
    assert set(plan.values()) == devices
    assert main_device(plan).type != "cpu"


def test_every_family_has_a_suggestion():
    unlisted = {"gemma3", "llava", "mistral"}
    families = {estimate(checkpoint(name), CPU).family for name in {*VISION_FAMILIES, *TEXT_FAMILIES} - unlisted}
    assert {suggestion.family for suggestion in SUGGESTIONS} == families | {"gemma4", "idefics3", "lfm2_vl"}


def test_the_default_model_grows_with_the_gpu():
    assert best_for_gpu(2 * GB) == CPU_DEFAULT
    assert best_for_gpu(4 * GB).name == "Qwen/Qwen3.5-0.8B"
    assert [best_for_gpu(size * GB).name.split("-")[2] for size in (8, 12, 24)] == ["2B", "4B", "8B"]


@pytest.mark.parametrize(
    ("cores", "total", "free", "default", "better"),
    [
        (2, 16, 14, CPU_DEFAULT.name, "Qwen/Qwen3.5-0.8B"),
        (4, 16, 8, "Qwen/Qwen3.5-0.8B", "Qwen/Qwen3-VL-2B-Instruct"),
        (8, 8, 6, "Qwen/Qwen3.5-0.8B", None),
        (16, 32, 20, "Qwen/Qwen3-VL-2B-Instruct", "Qwen/Qwen3-VL-4B-Instruct"),
        (64, 512, 500, "Qwen/Qwen3-VL-2B-Instruct", "Qwen/Qwen3-VL-4B-Instruct"),
        (16, 32, 1, CPU_DEFAULT.name, None),
    ],
)
def test_a_cpus_default_suits_its_cores_and_memory(cores, total, free, default, better, monkeypatch):
    monkeypatch.setattr(catalog, "cpu_cores", lambda: cores)
    monkeypatch.setattr(catalog, "host_memory", lambda: Memory(total * GB, free * GB))
    assert default_model("cpu") == default
    assert re.findall(r"(\S+) also fits", advice_on(default, "cpu").get(default, "")) == [better] * bool(better)


@pytest.mark.parametrize(("long_factor", "context"), [(2.0, 64), (1.0, 256)])
def test_longrope_stops_where_its_rotation_would_change(long_factor, context, tmp_path):
    rope = {"rope_type": "longrope", "original_max_position_embeddings": 64, "factor": 4.0}
    rope |= {"short_factor": [1.0] * 64, "long_factor": [long_factor] * 64}
    LlamaConfig(num_hidden_layers=1, max_position_embeddings=256, rope_parameters=rope).save_pretrained(tmp_path)
    assert estimate(tmp_path, CPU).context_length == context
