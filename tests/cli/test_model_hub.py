import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from hub.cli import main
from tests.real_models import TEXT_MODEL
from tests.stand_in.repositories import GGUF, MODEL, RUNNABLE, already_downloaded


@pytest.fixture
def lenshub(capsys):
    def run(*arguments, status=0):
        capsys.readouterr()
        assert main(arguments) == status
        return capsys.readouterr()

    return run


def test_search_prints_a_table_or_json(stand_in, lenshub):
    stand_in.models.publish("acme/small", {}, parameters=135_000_000, downloads=1200, tags=["license:\x1b[2Jmit"])
    stand_in.models.publish("acme/large", {}, parameters=70 * 10**9)
    rows = lenshub("search", "acme", "--max-size", "1.5B").out.splitlines()
    assert [row.split() for row in rows[1:]] == [["acme/small", "text", "135M", "1.2k", "[2Jmit"]]
    assert [model["name"] for model in json.loads(lenshub("search", "--json").out)] == ["acme/small", "acme/large"]


def test_search_without_the_hub_says_so_beside_its_json(stand_in, lenshub):
    stand_in.limit_rate(7)
    out, err = lenshub("search", "--kind", "ocr", "--json")
    assert {model["kind"] for model in json.loads(out)} == {"ocr"}
    assert "Try again in 7 seconds" in err


def test_info_predicts_the_real_models_footprint(lenshub):
    facts = json.loads(lenshub("info", TEXT_MODEL, "--json").out)
    assert facts["weights_bytes"] == pytest.approx({"none": 269e6, "8bit": 163e6, "4bit": 110e6}, rel=0.01)
    assert (facts["supported"], facts["context_length"], facts["license"]) == (True, 8192, "apache-2.0")


@pytest.mark.parametrize(
    ("config", "template", "told", "untold"),
    [
        ({"model_type": "whisper", "is_encoder_decoder": True}, False, "no. This is not a chat model", "Accepts|base"),
        ({"model_type": "gpt2"}, False, "Kind +base model", "no[.] "),
        ({"model_type": "gemma4_text"}, True, "Runs here +yes", "base"),
    ],
)
def test_info_states_only_what_is_true(lenshub, tmp_path, config, template, told, untold):
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": "{{ messages }}" * template}))
    facts = lenshub("info", str(tmp_path)).out.split("\n", 1)[1]
    assert re.search(told, facts)
    assert not re.search(untold, facts)


def test_info_lists_gguf_choices(stand_in, lenshub):
    stand_in.models.publish("acme/gguf", GGUF, gguf={"total": 1000})
    rows = [row.split() for row in lenshub("info", "acme/gguf").out.splitlines()]
    assert ["Q8_0", "800", "B"] in rows
    assert any(row[:1] == ["Dequantized"] and row[-1] == "fits" for row in rows)


def test_pull_updates_and_remove_asks_first(stand_in, lenshub, monkeypatch):
    old = already_downloaded(stand_in, "acme/tiny")
    stand_in.models.publish("acme/tiny", {**MODEL, "model.safetensors": b"newer"})
    out, err = lenshub("pull", "acme/tiny")
    assert Path(out.strip(), "model.safetensors").read_bytes() == b"newer"
    assert "(100%)" in err

    monkeypatch.setattr(sys, "stdin", io.StringIO("n\ny\n"))
    assert "Nothing was deleted" in lenshub("remove", f"acme/tiny@{old}", status=1).err
    assert len(json.loads(lenshub("list", "--json").out)) == 2
    assert "freed 3.1 MB" in lenshub("remove", f"acme/tiny@{old}").out
    assert json.loads(lenshub("remove", "acme/tiny", "--yes", "--json").out)["removed"] == ["acme/tiny"]
    assert "No models are on disk" in lenshub("list").err


def test_pull_repairs_what_is_cut_off_and_says_when_it_could_not_check(stand_in, lenshub, monkeypatch):
    stand_in.models.publish("acme/tiny", RUNNABLE | {"generation_config.json": b'{"top_k": 50}'})
    folder = Path(lenshub("pull", "acme/tiny").out.strip())
    for name, content in (("model.safetensors", b"cut"), ("tokenizer.json", b"["), ("generation_config.json", b"{}")):
        (folder / name).chmod(0o644)
        (folder / name).write_bytes(content)
    assert "incomplete" in lenshub("list").out
    lenshub("pull", "acme/tiny")
    assert {name: (folder / name).read_bytes() for name in RUNNABLE} == RUNNABLE
    assert (folder / "generation_config.json").read_bytes() == b"{}", "an edit was undone"

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    out, err = lenshub("pull", "acme/tiny")
    assert (Path(out.strip()), "could not be checked" in err) == (folder, True)


def test_float32_is_not_called_16_bit(stand_in, lenshub):
    stand_in.models.publish("acme/8b", RUNNABLE)
    for dtype, name in (("float32", "32-bit"), ("bfloat16", "16-bit")):
        assert f"\n{name} " in lenshub("info", "acme/8b", "--dtype", dtype).out


def test_list_needs_neither_the_network_nor_the_heavy_libraries(stand_in):
    already_downloaded(stand_in, "acme/gguf", GGUF, only=["*00001-of*"])
    stand_in.calls.clear()
    script = (
        "import sys, hub.cli; hub.cli.main(['list']); assert not {'torch', 'transformers', 'gradio'} & {*sys.modules}"
    )
    listed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "acme/gguf:Q8_0" in listed and "incomplete" in listed
    assert stand_in.calls == []
