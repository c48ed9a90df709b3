import os
import sys

import pytest

from hub.backends.openvino import devices
from hub.backends.openvino.opening import needs_openvino
from hub.backends.registry import open_backend
from hub.core.errors import InvalidRequest, ModelError
from hub.core.options import LoadOptions
from tests.backends.hosts import open_with


def no_room(needed_bytes):
    pytest.fail("a refused model must not push others out of memory")


def refusal(folder, **options):
    with pytest.raises((InvalidRequest, ModelError)) as refused:
        open_with(open_backend, folder, LoadOptions(**options), no_room)
    return str(refused.value)


@pytest.fixture
def converted(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "openvino_model.xml").write_text("")
    return tmp_path


@pytest.fixture
def hardware(monkeypatch):
    return lambda *names: monkeypatch.setattr(devices, "_present_devices", lambda: list(names))


def test_a_hub_repository_is_known_by_its_files(stand_in):
    files = {"config.json": b"{}", "openvino_model.xml": b"<net/>", "openvino_model.bin": b"weights"}
    stand_in.models.publish("acme/converted", files)
    stand_in.models.publish("acme/original", {"config.json": b"{}", "model.safetensors": b"weights"})
    assert needs_openvino("acme/converted", LoadOptions())
    assert not needs_openvino("acme/original", LoadOptions())


def test_a_missing_extra_is_named(converted, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino", None)
    assert "pip install 'lenshub[openvino]'" in refusal(converted)


def test_a_missing_device_is_named_and_looking_for_it_sends_no_telemetry(converted, monkeypatch):
    monkeypatch.delenv("OPENVINO_TELEMETRY_OPTOUT", raising=False)
    assert "finds no Intel NPU for --device npu:9, only CPU" in refusal(converted, device="npu:9")
    assert os.environ["OPENVINO_TELEMETRY_OPTOUT"] == "1"


def test_an_npu_needs_a_converted_model(tmp_path, hardware):
    hardware("CPU", "NPU")
    (tmp_path / "config.json").write_text("{}")
    assert "optimum-cli export openvino" in refusal(tmp_path, device="npu")


@pytest.mark.parametrize(
    ("options", "words"),
    [({"quant": "4bit"}, "--quant"), ({"text_only": True}, "--text-only"), ({"device": "cuda"}, "not cuda")],
)
def test_options_that_cannot_apply_are_refused(converted, hardware, options, words):
    hardware("CPU")
    assert words in refusal(converted, **options)


@pytest.mark.parametrize(
    ("present", "asked", "chosen"),
    [
        (["CPU", "NPU"], "auto", "CPU"),
        (["CPU", "GPU", "NPU"], "auto", "GPU"),
        (["CPU", "GPU.0", "GPU.1"], "xpu:1", "GPU.1"),
        (["CPU", "GPU", "NPU"], "npu", "NPU"),
    ],
)
def test_the_choice_of_device(hardware, present, asked, chosen):
    hardware(*present)
    assert devices.choose_device(LoadOptions(device=asked)).name == chosen
