"""Each architecture equals stock `generate`, or is refused by name from its config alone."""

import re
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from transformers import DynamicCache

from hub.core.errors import InvalidRequest, ModelError
from hub.core.options import LoadOptions
from hub.kernels.compiler import compiler
from hub.models.architectures import UNCOUNTED, WHOLE_PICTURES, WHOLE_PROMPTS
from hub.models.cache_sizing import cached_values
from hub.models.support import check_supported
from hub.service.model_report import judge, survey
from tests.census.building import build
from tests.census.configs import ARCHITECTURES, SEEING, full_size
from tests.census.trial import CHUNK_TOKENS, Trial
from tests.families.harness import Subject, assistant, film, photo, user

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[2] / "docs/models.md").read_text(encoding="utf-8")


def listed(heading):
    """The architectures that the manual names in the table under this heading."""
    rows = re.findall(r"^\|.*", PAGE.split(f"### {heading}\n")[1].split("\n#")[0], re.MULTILINE)
    return {name for row in rows[1:] for name in re.findall(r"`([^`]+)`", row.split("|")[1])}


REFUSED, ON_TEXT_ALONE = listed("Refused"), listed("Checked on text alone")
RUN = [name for name in ARCHITECTURES if name not in REFUSED | UNCOUNTED]
ONE_PICTURE = {"git"}

QUESTION = (user("Name a colour."),)
FOLLOW_UP = (*QUESTION, assistant("Green."), user("Now sum these: " + " ".join(map(str, range(20)))))
OTHER = (user("Is a zebra black with white stripes, or is it white with black?"),)
PICTURE, SWAPPED = ((user(photo(seed), "This?"),) for seed in (1, 3))
PICTURES = (*PICTURE, assistant("Noise."), user(photo(2, 90, 160), "And this?"))
CLIP = (user(film(1), "What happens?"),)


@pytest.fixture(scope="module")
def paths(request):
    """The architectures by the path that serves them by default, printed at the end."""
    assert compiler().done.wait(800)
    assert compiler().kernels, compiler().failure
    found = defaultdict(list)
    yield found
    with request.config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        for path, names in sorted(found.items()):
            print(f"\n{path} ({len(names)}): {' '.join(names)}")


def test_the_manual_has_the_counts():
    seen = {*SEEING} & {*RUN} - ON_TEXT_ALONE
    counts = [int(count) for count in re.findall(r"^\| (\d+) \|", PAGE, re.MULTILINE)]
    assert counts == [len(ARCHITECTURES), len(RUN), len(seen), len(REFUSED), len(UNCOUNTED)]
    assert listed("Not in the census") == UNCOUNTED
    assert listed("Run with less caching") == WHOLE_PROMPTS | WHOLE_PICTURES | {"emu3", "llava_onevision"}
    assert {*ARCHITECTURES} >= REFUSED | UNCOUNTED | ON_TEXT_ALONE | WHOLE_PROMPTS | WHOLE_PICTURES


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_info_at_full_size(name, tmp_path):
    if name == "vision-encoder-decoder":  # It has no defaults.
        (tmp_path / "config.json").write_text(f'{{"model_type": "{name}", "is_encoder_decoder": true}}')
    else:
        full_size(name).save_pretrained(tmp_path)
    report = judge(survey(str(tmp_path), LoadOptions()), LoadOptions())
    if name in REFUSED:
        with pytest.raises(ModelError) as refusal:
            check_supported(tmp_path, LoadOptions())
        assert report.problem == str(refusal.value)
        assert re.search(r"\(\S+\)", report.problem)
        assert "Accepts" not in dict(report.facts())
    elif name in UNCOUNTED and report.problem:
        assert find_spec(re.search(r"Run `pip install (\w+)`", report.problem)[1]) is None
    else:
        assert report.problem == ""
        assert report.needs.parameters > 10**7
        assert ("pictures" in dict(report.facts())["Accepts"]) == (name in SEEING)


@pytest.mark.parametrize("name", RUN)
def test_answers_equal_stock(name, tmp_path, paths):
    trial = Trial(Subject(build(name, tmp_path)))
    assert_cache_is_sized(trial.subject.stock.model)
    engine = trial.engine(fused=False)
    assert (engine.vision is not None) == (name in SEEING)
    assert bool(engine.path.notices) == (name in WHOLE_PROMPTS)

    cold, warm = trial.alone(engine, QUESTION), trial.drafted(engine, FOLLOW_UP)
    assert cold.finished.cached_tokens == 0
    assert (warm.finished.cached_tokens > 0) == (name not in WHOLE_PROMPTS)
    assert warm.finished.prompt_tokens - warm.finished.cached_tokens > CHUNK_TOKENS
    drafts = engine.path.runner().checks_drafts
    assert not (drafts and name in WHOLE_PROMPTS)
    assert (warm.finished.drafted_tokens > 0) == drafts or len(warm.ids) == 1
    assert_differ(cold, warm)
    pictures = assert_sees(trial, engine, name) if name in SEEING and name not in ON_TEXT_ALONE else []
    trial.together(trial.engine(fused=False), FOLLOW_UP, OTHER)

    default = trial.engine(fused=True)
    trial.together(default, QUESTION, OTHER, *pictures)
    trial.drafted(default, FOLLOW_UP)
    paths[default.path.description + ", without drafts" * (not drafts)].append(name)


def assert_sees(trial, engine, name):
    assert_differ(trial.alone(engine, PICTURE), trial.ask(engine, SWAPPED))
    if name in ONE_PICTURE:
        with pytest.raises(InvalidRequest, match="one picture"):
            trial.ask(engine, PICTURES)
        return [PICTURE]
    trial.alone(engine, PICTURES)
    if engine.vision.native_video:
        trial.alone(engine, CLIP)
        assert trial.ask(engine, (user(film(1, 2), photo(1), "Both?"),)).ids
    return [PICTURE]


def assert_differ(first, second):
    """Random weights that paid the prompt no heed would pass every comparison."""
    assert first.logprobs != pytest.approx(second.logprobs, abs=2e-3)


def assert_cache_is_sized(model, tokens=64):
    cache = DynamicCache(config=model.config)
    with torch.inference_mode():
        model(input_ids=torch.arange(5, 5 + tokens)[None], cache=cache, use_cache=True)
    names = ("keys", "values", "prefill_keys", "prefill_values")
    held = [getattr(layer, name, None) for layer in cache.layers for name in names]
    held += [states for layer in cache.layers for states in getattr(layer, "compressed_states", {}).values()]
    expected = cached_values(model.config.get_text_config(), tokens)
    assert sum(states.numel() for states in held if states is not None) == expected
