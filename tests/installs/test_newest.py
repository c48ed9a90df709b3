"""The package allows newer libraries than it pins, so the family promises run on the newest that install."""

import shutil
import sys
from importlib import metadata

import pytest
from packaging.utils import canonicalize_name

from tests.installs.conftest import run
from tests.processes import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

UV = (sys.executable, "-m", "uv", "pip")
FOR_THIS_PYTHON = ("--quiet", "--python", sys.executable)


def installed():
    """Without the mark of a build, such as +cpu."""
    return {canonicalize_name(found.name): found.version.partition("+")[0] for found in metadata.distributions()}


@pytest.fixture
def newer(tmp_path):
    """A folder to lay over this environment, with only the releases that differ from its own, and their versions."""
    listing = run(*UV, "compile", *FOR_THIS_PYTHON, "--no-annotate", "--no-header", "pyproject.toml", cwd=ROOT)
    releases = dict(dict(line.split("==") for line in listing.split()).items() - installed().items())
    if not releases.keys() & {"torch", "transformers"}:
        pytest.skip("the newest torch and transformers are the ones that every other test runs on")
    pins = [f"{name}=={version}" for name, version in releases.items()]
    run(*UV, "install", *FOR_THIS_PYTHON, "--no-deps", "--target", tmp_path / "newer", *pins, cwd=ROOT)
    yield tmp_path / "newer", releases
    shutil.rmtree(tmp_path / "newer")


def test_the_family_promises_hold_on_the_newest_transformers_and_torch(newer):
    folder, releases = newer

    def python(*arguments):
        return run(sys.executable, *arguments, cwd=ROOT, PYTHONPATH=str(folder))

    for name in releases.keys() & {"torch", "transformers"}:
        assert python("-c", f"import {name}; print({name}.__version__)").startswith(releases[name])
    python("-m", "pytest", "-q", "--tb=short", "tests/families/test_promises.py", "tests/models/test_compat.py")
