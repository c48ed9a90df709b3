"""The names in `hub.__all__`, and the examples on their page."""

import logging
import os
import re
from pathlib import Path

import pytest
import transformers

import hub
from tests.tiny import checkpoint

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")


def test_every_public_name_exists_and_is_documented():
    for name in hub.__all__:
        assert callable(getattr(hub, name))
        assert re.search(rf"`{name}\b", PAGE), name
    assert not hasattr(hub, "Service")


@pytest.mark.slow
def test_the_examples_run(capsys):
    code = "\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))
    code = re.sub(r'"HuggingFaceTB/[^"]+"', lambda _: f"{str(checkpoint('smolvlm'))!r}, fused=False", code)
    code = code.replace('"photo.jpg"', repr(str(ROOT / "tests/samples/clean.png")))
    code = code.replace('"clip.mp4"', repr(str(ROOT / "tests/samples/clean.mp4")))
    names = {}
    exec(re.sub(r"max_tokens=\d+", "max_tokens=3", code), names)
    assert "tokens a second" in capsys.readouterr().out
    with pytest.raises(hub.ModelError, match="closed"):
        names["model"].ask("Still there?")


def test_a_model_that_is_not_there_is_a_model_error(tmp_path):
    with pytest.raises(hub.ModelError, match="no folder or file"):
        hub.load(tmp_path / "missing")


def test_one_stop_string_is_not_taken_for_its_letters():
    with pytest.raises(hub.InvalidRequest, match=r"stop=\('END',\)"):
        hub.Sampling(stop="END")


def test_loading_leaves_the_programs_logging_and_environment_as_they_were(monkeypatch):
    for name in ("TRANSFORMERS_VERBOSITY", "USE_HUB_KERNELS", "LOCAL_KERNELS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_DEACTIVATE_ASYNC_LOAD", "true")
    loggers = [logging.getLogger(name) for name in ("accelerate", "bitsandbytes", "transformers")]
    for logger in loggers:
        monkeypatch.setattr(logger, "level", logging.WARNING)
    folder = checkpoint("llama3")
    before = dict(os.environ), transformers.logging.is_progress_bar_enabled()
    with hub.load(folder, fused=False) as model:
        model.ask("Hello", max_tokens=2)
    assert (dict(os.environ), transformers.logging.is_progress_bar_enabled()) == before
    assert {logger.level for logger in loggers} == {logging.WARNING}
