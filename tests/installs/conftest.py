"""The project as a stranger gets it, and a clean environment for it, shared because it takes minutes."""

import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from huggingface_hub import SpaceCard

from tests.browser.conftest import browser, launch, visit
from tests.processes import ROOT
from tests.real_models import VISION_MODEL

__all__ = ["browser", "launch", "visit"]

SAMPLES = ROOT / "tests" / "samples"


def run(*command, cwd, **variables):
    """Returns what a command prints. Nothing tells it where the checkout is."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("LENSHUB_", "PYTHONPATH"))}
    ran = subprocess.run(command, cwd=cwd, env=inherited | variables, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@dataclass(frozen=True)
class Environment:
    folder: Path

    def program(self, name):
        return self.folder / ("Scripts" if os.name == "nt" else "bin") / name

    def pip(self, *arguments):
        return run(self.program("python"), "-m", "pip", *arguments, cwd=self.folder)


@pytest.fixture(scope="package")
def repository(tmp_path_factory):
    """The working tree, committed to a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("hub", "spaces"):
        shutil.copytree(ROOT / name, folder / name)
    for name in (".gitignore", "README.md", "app.py", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        run(*git, *command, cwd=folder)
    return folder


@pytest.fixture(scope="package")
def wheel(repository, tmp_path_factory):
    """Built by way of the source distribution, so both are tried."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, repository, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="package")
def space(wheel, tmp_path_factory):
    """Exported by the wheel's code, from the wheel's metadata."""
    folder = tmp_path_factory.mktemp("export")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "wheel")
    export = ["space", "export", folder / "space", "-m", VISION_MODEL, "--hardware", "cpu", "--title", "Gate reader"]
    example = ["--example", f"{SAMPLES / 'clean.png'}::Read this sign."]
    script = "import sys, hub.cli; sys.exit(hub.cli.main())"
    run(sys.executable, "-c", script, *export, *example, cwd=folder / "wheel")
    shutil.rmtree(folder / "wheel")
    return folder / "space"


@pytest.fixture(scope="package")
def _space_environment(space, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("environment"))
    try:
        run(sys.executable, "-m", "venv", environment.folder, cwd=space)
        gradio = SpaceCard.load(space / "README.md").data.sdk_version
        environment.pip("install", "--no-compile", "-r", space / "requirements.txt", f"gradio=={gradio}")
        yield environment
    finally:
        shutil.rmtree(environment.folder)


@pytest.fixture
def clean(_space_environment):
    """What a Space has: its requirements and gradio. Each test finds it without lenshub."""
    yield _space_environment
    _space_environment.pip("uninstall", "--yes", "lenshub")
