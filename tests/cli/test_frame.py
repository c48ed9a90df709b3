"""The command as a whole: its reference page, its readers of values, and how little it imports."""

import argparse
import subprocess
import sys

import pytest

from hub.cli import main
from hub.cli.flags import size
from tests.cli.reference import PAGE, render


def test_the_reference_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == render(), "Run: python -m tests.cli.reference"


def test_the_parser_imports_no_heavy_library():
    program = "import sys; from hub.cli.frame import build_parser; build_parser(); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "transformers", "gradio", "av", "numpy"} & set(imported.split())


@pytest.mark.parametrize(("text", "count"), [("0", 0), ("500MB", 5 * 10**8), ("1.5 GiB", 3 * 2**29), ("8g", 8 * 10**9)])
def test_sizes(text, count):
    assert size(text) == count


@pytest.mark.parametrize("text", ["", "-1GB", "lots", "8 gallons"])
def test_what_is_not_a_size(text):
    with pytest.raises(argparse.ArgumentTypeError, match="such as 500MB"):
        size(text)


@pytest.mark.parametrize(
    ("flag", "value", "told"),
    [
        ("--limit-media", "audio=1", "image=8,video=1"),
        ("--limit-media", "image=many", "not a whole number"),
        ("--max-memory", "gpu=1GB", "0=10GiB,cpu=30GiB"),
        ("--processor-kwargs", "{size", "not JSON"),
        ("--processor-kwargs", "[1]", "JSON object"),
    ],
)
def test_a_bad_value_shows_the_form(capsys, flag, value, told):
    with pytest.raises(SystemExit, match="2"):
        main(["chat", flag, value])
    assert told in capsys.readouterr().err.splitlines()[-1]
