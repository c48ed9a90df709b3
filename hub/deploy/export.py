"""A self-contained Space: its files, and writing them to a folder."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

from huggingface_hub import get_token

from hub.core.errors import InvalidRequest
from hub.core.settings import Settings
from hub.demos.bundle import BRANDING, DEMO_FILE, EXAMPLES, bundle, demo_text
from hub.deploy.card import THUMBNAIL, card
from hub.deploy.lineup import USUAL_SPEECH_MODELS, line_up, speech_models, with_bases
from hub.deploy.presets import PACKAGE, Hardware, data_folder, filled
from hub.media import ReadOptions, read_file
from hub.models.libraries import tested_versions
from hub.ui.theme import theme_of
from hub.ui.unfolding import thumbnail

OUR_FOLDERS = ("hub", EXAMPLES, BRANDING)
"""An export owns these whole: the next one deletes what it no longer has."""
SIGNATURE = "hub/deploy/export.py"
"""A file that tells a Space of ours from any other."""

_DEMO_HEADING = b"# Written by `lenshub space export`, which replaces this file each time.\n"
_GRADIO_EXTRAS = re.compile(r"; *extra == .(mcp|oauth).$")
_TOKEN = re.compile(r"\bhf_[A-Za-z0-9]{30,}")


@dataclass(frozen=True)
class Space:
    """`files` is by path. `restricted` names the models that need an HF_TOKEN secret."""

    files: Mapping[str, bytes]
    hardware: Hardware
    demo: Settings
    restricted: tuple[str, ...] = ()


def assemble(
    demo: Settings, hardware: Hardware, repo: str = "", answered: Callable[[Settings], Settings] | None = None
) -> Space:
    """Made of the arguments and the installed package alone, so nothing of this machine's environment is in it.

    Args:
        repo: The Space's name, if it is known.
        answered: Gives the examples their answers. That takes long, so every check comes before it.
    """
    _check(demo)
    models = line_up(demo.models, hardware, demo.options.quant)
    # ZeroGPU, which holds all its models from the start, transcribes on its CPU.
    speech_model = demo.speech_model or USUAL_SPEECH_MODELS["cpu" if hardware.all_loaded else hardware.device]
    speech = speech_models(speech_model)
    demo = replace(demo, models=tuple(str(model.ref) for model in models), speech_model=speech_model)
    models = with_bases(models)
    demo = answered(demo) if answered else demo
    settings = {"LENSHUB_DEMO": DEMO_FILE, "LENSHUB_QUANT": demo.options.quant, **hardware.settings}
    texts = {
        "README.md": card(demo, hardware, models, speech, repo),
        # JSON that holds only text is Python too.
        "app.py": filled("app.py.in", settings=json.dumps(settings, indent=4)),
        "requirements.txt": _requirements(hardware),
    }
    files = {name: text.encode(errors="replace") for name, text in texts.items()} | bundle(demo) | _package()
    files |= {DEMO_FILE: _DEMO_HEADING + files[DEMO_FILE], THUMBNAIL: thumbnail(demo)}
    return Space(files, hardware, demo, tuple(str(model.ref) for model in models + speech if model.restricted))


def check_destination(folder: Path) -> None:
    """Refuses a folder where writing would lose anything but an earlier export."""
    if taken := [path for path in _not_ours(folder) if path.exists()]:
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


def _not_ours(folder: Path) -> Iterator[Path]:
    """The paths that an export takes, unless an earlier one wrote them."""

    def begins(name: str, heading: bytes) -> bool:
        return (folder / name).is_file() and (folder / name).read_bytes().startswith(heading)

    if not begins("app.py", (data_folder() / "app.py.in").read_bytes().partition(b".")[0]):
        # Any folder named `spaces` would hide the package of that name from gradio.
        yield from (folder / name for name in ("app.py", "README.md", "requirements.txt", "spaces", *OUR_FOLDERS))
    if not begins(DEMO_FILE, _DEMO_HEADING.strip()):
        yield from (folder / DEMO_FILE, folder / BRANDING)


def _check(demo: Settings) -> None:
    """An example or a theme that cannot be read would keep the Space from starting."""
    text, token = demo_text(demo), get_token()
    if _TOKEN.search(text) or (token and token in text):
        raise InvalidRequest("One of the texts holds an access token, which anyone could read. Take it out.")
    for file in (file for example in demo.examples for file in example.files):
        read_file(file, options=ReadOptions(frames=1, pages="1"))
    theme_of(demo)


def _requirements(hardware: Hardware) -> str:
    """Our own requirements, at the tested versions but for those that the hardware chooses.

    A Space brings gradio, and perhaps not what its MCP server and its sign-in need.
    """
    try:
        required = metadata.requires("lenshub") or []
    except metadata.PackageNotFoundError as error:
        raise InvalidRequest("Exporting reads lenshub's metadata. Install it first, with `pip install .`.") from error
    extras = [_GRADIO_EXTRAS.sub("", line) for line in metadata.requires("gradio") or () if _GRADIO_EXTRAS.search(line)]
    lines = {_distribution(line): line for line in (*extras, *required) if "extra ==" not in line}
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
