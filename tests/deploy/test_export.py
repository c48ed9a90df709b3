import argparse
import os
import re
import runpy
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pytest
from huggingface_hub import SpaceCard
from PIL import Image

import hub.cli
from hub.cli import main
from hub.cli.environment import EnvironmentFlags
from hub.cli.serve_flags import add_serve_flags, read_settings
from hub.core.settings import Settings
from hub.demos import read_demo
from hub.deploy.presets import data_folder, hardware_named
from hub.models.catalog import SUGGESTIONS
from tests.demos.samples import FULL, write_demo
from tests.scripted import ScriptedBackend, scripted_opener
from tests.stand_in.repositories import RUNNABLE, SMALL

SAMPLES = Path(__file__).parents[1] / "samples"
AWKWARD = "it's \"$title\": {x}, \\n\n'''); import os #"
TOKEN = "hf_" + "s3cret" * 6


@pytest.fixture
def export(stand_in, tmp_path, capsys):
    stand_in.models.publish("acme/8b", RUNNABLE)
    stand_in.models.publish("acme/other", RUNNABLE)

    def run(*flags, status=0):
        assert main(["space", "export", str(tmp_path / "space"), *flags]) == status
        return capsys.readouterr().err

    return run


def settings_of(app, monkeypatch, **variables):
    """What an exported `app.py` would serve."""
    commands = []
    monkeypatch.chdir(app.parent.parent)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(hub.cli, "main", commands.append)
        patch.setattr(sys, "argv", [str(app)])
        patch.setattr(os, "environ", variables)
        runpy.run_path(str(app), run_name="__main__")
    parser = argparse.ArgumentParser()
    add_serve_flags(parser)
    flags = EnvironmentFlags(parser)
    args = parser.parse_args(commands[0][1:])
    flags.fill(args, variables)
    return read_settings(args, variables)


def test_the_owners_words_reach_the_page_and_the_card_as_text(export, stand_in, tmp_path, monkeypatch):
    commit = stand_in.models.publish("acme/other", RUNNABLE, branch="v2")
    words = [
        "--title",
        AWKWARD,
        "--description",
        "long words " * 20,
        "--system",
        AWKWARD,
        "--example",
        f"::{AWKWARD}::",
    ]
    export(
        "-m", "acme/8b", "-m", "acme/other@v2", *words, "--example", f"{SAMPLES / 'clean.png'}::Read it", "--quant=8bit"
    )
    space = tmp_path / "space"

    card = SpaceCard.load(space / "README.md").data
    assert (card.title, card.sdk, card.sdk_version, card.python_version) == (
        AWKWARD,
        "gradio",
        version("gradio"),
        "3.12",
    )
    assert len(card["short_description"]) <= 60
    assert card.models == ["acme/8b", "acme/other"]
    files = ",".join(RUNNABLE)
    *models, speech = card["preload_from_hub"]
    assert models == [f"acme/8b {files}", f"acme/other {files} {commit}"]
    assert re.fullmatch(r"openai/whisper-(base|small) \S*,model.safetensors,\S*", speech)

    settings = settings_of(space / "app.py", monkeypatch, LENSHUB_DESCRIPTION="From the Space's settings")
    assert (settings.title, settings.system_prompt, settings.options.quant) == (AWKWARD, AWKWARD, "8bit")
    assert (settings.models, settings.description) == (("acme/8b", "acme/other@v2"), "From the Space's settings")
    assert [example.prompt for example in settings.examples] == [f"{AWKWARD}::", "Read it"]
    assert settings.examples[1].files[0].read_bytes() == (SAMPLES / "clean.png").read_bytes()
    assert settings.examples[1].files[0].is_relative_to(space)


def test_an_export_stands_alone_and_holds_no_secret(export, stand_in, tmp_path, monkeypatch):
    stand_in.models.publish("acme/gated", RUNNABLE, readers={TOKEN})
    for name in ("HF_TOKEN", "LENSHUB_API_KEY", "LENSHUB_AUTH", "LENSHUB_SYSTEM"):
        monkeypatch.setenv(name, TOKEN)
    assert "needs a token" in export("-m", "acme/gated")
    space = tmp_path / "space"
    assert {path.name for path in space.iterdir()} == {
        "README.md",
        "app.py",
        "requirements.txt",
        "demo.toml",
        "branding",
        "hub",
    }
    (preloaded,) = SpaceCard.load(space / "README.md").data.get("preload_from_hub")
    assert preloaded.startswith("openai/whisper-")
    assert list(space.glob("hub/ui/static/*.css")) and not list(space.rglob("spaces"))
    for file in filter(Path.is_file, space.rglob("*")):
        assert TOKEN.encode() not in file.read_bytes() and os.fsencode(tmp_path) not in file.read_bytes()
    requirements = (space / "requirements.txt").read_text().splitlines()
    assert "torch" in requirements and any(line.startswith("transformers") for line in requirements)
    assert not [line for line in requirements if line.startswith(("gradio", "spaces", "pytest", "torch>"))]


@pytest.mark.parametrize(("hardware", "left_open"), [("zerogpu", {"torch", "torchvision"}), ("gpu", set())])
def test_a_space_installs_the_tested_versions(export, tmp_path, hardware, left_open):
    export("-m", "acme/8b", "--hardware", hardware, "--quant", "8bit")
    requirements = (tmp_path / "space" / "requirements.txt").read_text().splitlines()
    pins = (tmp_path / "space" / "hub" / "constraints.txt").read_text().splitlines()[1:]
    assert {pin.partition("==")[0] for pin in pins if pin not in requirements} == {"gradio", *left_open}


@pytest.mark.parametrize(
    ("flags", "sentence"),
    [
        (
            ["-m", "acme/8b", "--hardware", "cpu"],
            "does not fit the 14 GB that cpu-basic has for models. Use --quant 8bit",
        ),
        (["-m", "acme/8b", "-m", "acme/other", "-m", "acme/third"], "together need 5"),
        (["-m", "acme/8b", "--hardware", "abacus"], "--hardware takes cpu, cpu-basic"),
        (["-m", str(SAMPLES)], "A Space cannot reach"),
        (["-m", "acme/typo"], "not found on the Hub"),
        (["-m", "acme/8b", "--system", f"Use {TOKEN}"], "holds an access token"),
        (["-m", "acme/8b", "--example", f"{SAMPLES / 'cut-off.png'}::Look"], "cut-off.png"),
    ],
)
def test_a_refusal_writes_nothing(export, stand_in, tmp_path, flags, sentence):
    stand_in.models.publish("acme/third", RUNNABLE)
    assert sentence in export(*flags, status=1)
    assert not (tmp_path / "space").exists()


def test_an_export_replaces_an_earlier_one_and_nothing_else(export, tmp_path):
    space = tmp_path / "space"
    space.mkdir()
    (space / "app.py").write_text("mine")
    assert "in the way" in export("-m", "acme/8b", status=1)
    (space / "app.py").rename(space / "notes.txt")
    export("-m", "acme/8b")
    (space / "hub/old.py").touch()
    export("-m", "acme/8b", "-m", "acme/other", "--hardware", "l4x1")
    assert (space / "notes.txt").read_text() == "mine"
    assert not (space / "hub/old.py").exists()


@pytest.mark.parametrize("demo", ["vision", "video", "ocr"])
@pytest.mark.parametrize("preset", ["cpu", "gpu", "zerogpu"])
def test_each_demo_exports_for_each_preset(export, stand_in, tmp_path, monkeypatch, demo, preset):
    hardware = hardware_named(preset)
    (model,) = read_demo(demo, gpu=hardware.device == "gpu")["models"]
    (suggested,) = [entry for entry in SUGGESTIONS if entry.name == model and entry.kind != "text"]
    assert 2.5 * suggested.parameters < hardware.memory_bytes
    stand_in.models.publish(model, SMALL)
    export("--demo", demo, "--hardware", preset)
    settings = settings_of(tmp_path / "space/app.py", monkeypatch)
    assert settings.models == (model,)
    assert settings.visitor.answer_tokens == int(hardware.settings["LENSHUB_VISITOR_TOKENS"])
    assert all(example.files for example in settings.examples)


def test_a_demo_file_reaches_the_space_whole(export, tmp_path, monkeypatch):
    file = write_demo(tmp_path, FULL)
    said = export("--demo", str(file), "--repo", "acme/reader")
    space = tmp_path / "space"
    assert "acme/votes" in said and "HF_TOKEN" in said

    given, served = Settings(**read_demo(file)), settings_of(space / "app.py", monkeypatch)
    assert served.logo.is_relative_to(space) and served.logo.read_bytes() == given.logo.read_bytes()
    assert [file.name for file in served.examples[0].files] == ["clean.png", "logo.png"]
    assert served.examples[1] == given.examples[1]
    moved = {name: getattr(given, name) for name in ("logo", "examples", "speech_model", "visitor")}
    assert replace(served, **moved) == given

    card = SpaceCard.load(space / "README.md")
    assert card.data["short_description"] == "Acme-VL reads receipts."
    assert (card.data["emoji"], card.data["hf_oauth"], card.data.models) == ("🧾", True, ["acme/8b"])
    assert card.data["colorFrom"] == "red"
    assert "[Model card](<https://huggingface.co/acme/8b>)" in card.text
    picture = card.data["thumbnail"].removeprefix("https://huggingface.co/spaces/acme/reader/resolve/main/")
    assert Image.open(space / picture).size == (1200, 630)
    assert {"mcp", "authlib"} <= set(re.findall(r"(?m)^\w+", (space / "requirements.txt").read_text().lower()))

    before = (space / "demo.toml").read_text()
    export("--demo", str(space / "demo.toml"), "--no-sign-in")
    assert (space / "demo.toml").read_text() == before.replace("sign_in = true\n", "")
    assert "hf_oauth" not in SpaceCard.load(space / "README.md").data


def test_a_theme_that_the_hub_lacks_is_refused_before_it_stops_a_space(export, tmp_path):
    file = write_demo(tmp_path, 'theme = "acme/absent"')
    assert "acme/absent is no gradio theme" in export("--demo", str(file), "-m", "acme/8b", status=1)


def test_an_export_spares_the_owners_own_demo_file(export, tmp_path):
    (tmp_path / "space").mkdir()
    file = write_demo(tmp_path / "space", 'title = "Mine"')
    assert "demo.toml is in the way" in export("--demo", str(file), "-m", "acme/8b", status=1)
    assert "names no model" in export("--demo", str(file.rename(tmp_path / "mine.toml")), status=1)


def test_examples_are_answered_at_export_as_a_visitor_would_be(export, tmp_path, monkeypatch):
    backend = ScriptedBackend("acme/8b")
    monkeypatch.setattr("hub.cli.example_answers.open_backend", scripted_opener(backend))
    export("--demo", str(write_demo(tmp_path, FULL)), "--cache-examples")
    computed, supplied = read_demo(tmp_path / "space")["examples"]
    assert (computed.answer, computed.model) == ("You said: Total? [clean.png] [logo.png]", "acme/8b")
    assert (supplied.answer, supplied.model) == ("Hello.\nWelcome!", "")
    (request,) = backend.requests
    assert (request.messages[0].text, request.detail) == ("Answer in one line.", "low")
    assert (request.sampling.temperature, request.sampling.max_tokens) == (0.2, 1024)


def test_the_checkouts_spaces_folder_is_not_taken_for_the_package():
    assert not list(data_folder().rglob("*.py"))
    script = "from hub.deploy.shadowing import *; hide_spaces_folder(); import spaces"
    ran = subprocess.run([sys.executable, "-S", "-c", script], cwd=data_folder().parent, capture_output=True, text=True)
    assert "import of spaces halted" in ran.stderr
