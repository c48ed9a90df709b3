"""A self-contained Space: its files, and writing them to a folder."""

from __future__ import annotations

import json
import re
import shutil
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from string import Template

from huggingface_hub import SpaceCardData, constants, get_token

from hub.core.errors import InvalidRequest
from hub.core.options import Quant
from hub.deploy.lineup import USUAL_SPEECH_MODELS, SpaceModel, line_up, speech_models
from hub.deploy.presets import PACKAGE, Demo, Hardware, data_folder
from hub.media import ReadOptions, read_file
from hub.models.libraries import tested_versions

OUR_FOLDERS = ("hub", "examples")
"""An export owns these whole: the next one deletes what it no longer has."""
SIGNATURE = "hub/deploy/export.py"
"""A file that tells a Space of ours from any other."""

_PYTHON_VERSION = "3.12"
_SHORT_DESCRIPTION = 60
_TOKEN = re.compile(r"\bhf_[A-Za-z0-9]{30,}")


@dataclass(frozen=True)
class Space:
    """`files` is by path. `restricted` names the models that need an HF_TOKEN secret."""

    files: Mapping[str, bytes]
    hardware: Hardware
    restricted: tuple[str, ...] = ()


def assemble(demo: Demo, hardware: Hardware, quant: Quant = "none") -> Space:
    """Made of the arguments and the installed package alone, so nothing of this machine's environment is in it."""
    _refuse_tokens(demo)
    examples, example_files = _examples(demo)
    models = line_up(demo.models, hardware, quant)
    # ZeroGPU, which holds all its models from the start, transcribes on its CPU.
    speech_model = demo.speech_model or USUAL_SPEECH_MODELS["cpu" if hardware.all_loaded else hardware.device]
    speech = speech_models(speech_model)
    settings = {
        "LENSHUB_MODEL": ",".join(str(model.ref) for model in models),
        "LENSHUB_SPEECH_MODEL": speech_model,
        "LENSHUB_QUANT": quant,
        "LENSHUB_TITLE": demo.title,
        "LENSHUB_DESCRIPTION": demo.description,
        "LENSHUB_SYSTEM": demo.system_prompt,
        **hardware.settings,
    }
    texts = {
        "README.md": _card(demo, hardware, models, speech),
        "app.py": _filled("app.py.in", settings=_literal(settings), examples=_literal(examples)),
        "requirements.txt": _requirements(hardware),
    }
    files = {name: text.encode(errors="replace") for name, text in texts.items()} | example_files | _package()
    return Space(files, hardware, tuple(str(model.ref) for model in models + speech if model.restricted))


def check_destination(folder: Path) -> None:
    """Refuses a folder where writing would lose anything but an earlier export."""
    app = folder / "app.py"
    heading = (data_folder() / "app.py.in").read_bytes().partition(b".")[0]
    if app.is_file() and app.read_bytes().startswith(heading):
        return
    # Any folder named `spaces` would hide the package of that name from gradio.
    ours = ("app.py", "README.md", "requirements.txt", "spaces", *OUR_FOLDERS)
    if taken := [path for path in (folder / name for name in ours) if path.exists()]:
        raise InvalidRequest(f"{taken[0]} is in the way. Export to a new folder, or to that of an earlier export.")


def write(space: Space, folder: Path) -> None:
    """Writes the Space, in place of an earlier export if there is one. Other files, such as `.git`, stay."""
    check_destination(folder)
    try:
        for name in OUR_FOLDERS:
            if (folder / name).exists():
                shutil.rmtree(folder / name)
        for name, content in space.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    except OSError as error:
        raise InvalidRequest(f"{folder} cannot be written ({error.strerror}). Choose another folder.") from error


def _refuse_tokens(demo: Demo) -> None:
    token = get_token()
    for text in (demo.title, demo.description, demo.system_prompt, *(example.prompt for example in demo.examples)):
        if _TOKEN.search(text) or (token and token in text):
            raise InvalidRequest("One of the texts holds an access token, which anyone could read. Take it out.")


def _examples(demo: Demo) -> tuple[list[str], dict[str, bytes]]:
    """The values for `--example`, and their files. One that cannot be read would keep the Space from starting."""
    values, files = [], {}
    for number, example in enumerate(demo.examples, 1):
        name = ""
        for file in example.files[:1]:
            read_file(file, options=ReadOptions(frames=1, pages="1"))
            name = f"examples/{number}/" + re.sub(r"[^\w.-]", "_", file.name)
            files[name] = file.read_bytes()
        values.append(f"{name}::{example.prompt}")
    return values, files


def _card(demo: Demo, hardware: Hardware, models: list[SpaceModel], speech: list[SpaceModel]) -> str:
    repos = list(dict.fromkeys(model.ref.repo for model in models))
    data = SpaceCardData(
        title=demo.title,
        sdk="gradio",
        sdk_version=tested_versions()["gradio"],
        python_version=_PYTHON_VERSION,
        app_file="app.py",
        suggested_hardware=hardware.flavor,
        short_description=textwrap.shorten(demo.description, _SHORT_DESCRIPTION, placeholder="…") or None,
        models=repos,
        preload_from_hub=[line for model in models + speech if (line := _preload(model))] or None,
        tags=["lenshub"],
    )
    links = ", ".join(f"[{repo}](https://huggingface.co/{repo})" for repo in repos)
    body = _filled("card.md", title=" ".join(demo.title.split()), description=demo.description, models=links)
    return f"---\n{data.to_yaml()}\n---\n\n{body}"


def _preload(model: SpaceModel) -> str | None:
    """The field parts its values by spaces and commas. What is not preloaded is downloaded at the start."""
    if model.restricted or any(re.search(r"[\s,]", file) for file in model.files):
        return None
    pin = "" if model.ref.revision == constants.DEFAULT_REVISION else f" {model.commit}"
    return f"{model.ref.repo} {','.join(model.files)}{pin}"


def _requirements(hardware: Hardware) -> str:
    """Our own requirements, at the tested versions but for those that the hardware chooses. A Space brings gradio."""
    try:
        required = metadata.requires("lenshub") or []
    except metadata.PackageNotFoundError as error:
        raise InvalidRequest("Exporting reads lenshub's metadata. Install it first, with `pip install .`.") from error
    lines = {_distribution(line): line for line in required if "extra ==" not in line}
    lines |= {name: f"{name}=={version}" for name, version in tested_versions().items()}
    lines |= {name: name for name in hardware.unpinned}
    return "".join(f"{line}\n" for name, line in lines.items() if name != "gradio")


def _distribution(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower()


def _package() -> dict[str, bytes]:
    """Without caches, hidden files such as a stray `.env`, and the data that only exporting needs."""
    files = {}
    for path in sorted(PACKAGE.rglob("*")):
        inside = path.relative_to(PACKAGE.parent)
        stray = any(part.startswith(".") or part == "__pycache__" for part in inside.parts)
        if path.is_file() and not stray and not path.is_relative_to(data_folder()):
            files[inside.as_posix()] = path.read_bytes()
    return files


def _filled(template: str, **values: str) -> str:
    return Template((data_folder() / template).read_text(encoding="utf-8")).substitute(values)


def _literal(texts: list[str] | dict[str, str]) -> str:
    """JSON that holds only text is Python too."""
    return json.dumps(texts, indent=4, ensure_ascii=False)
