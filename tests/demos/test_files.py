import argparse
import random
import tomllib
from dataclasses import replace

import pytest

from hub.cli.environment import EnvironmentFlags
from hub.cli.serve_flags import add_serve_flags, read_settings
from hub.core.errors import InvalidRequest
from hub.core.request import Sampling
from hub.core.settings import Defaults, DemoLink, Example, Settings
from hub.demos import read_demo, read_keys
from hub.demos.bundle import bundle, demo_text
from tests.demos.samples import FULL, write_demo


def test_a_file_spells_its_settings(tmp_path):
    demo = Settings(**read_demo(write_demo(tmp_path, FULL)))
    assert demo.defaults == Defaults(sampling=Sampling(temperature=0.2), detail="low")
    assert demo.locked == {"temperature", "system_prompt"}
    assert demo.links[1] == DemoLink("Model card", "https://huggingface.co/acme/8b")
    assert demo.examples[0] == Example("Total?", (tmp_path / "clean.png", tmp_path / "logo.png"))
    assert (demo.logo, demo.tabs, demo.feedback) == (tmp_path / "logo.png", ("chat", "ocr"), True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved_reads_the_same(tmp_path, encoding):
    clean = read_demo(file := write_demo(tmp_path, FULL))
    file.write_text(FULL.replace('"logo.png"', "'.\\logo.png'"), encoding=encoding, newline="\r\n")
    assert read_demo(file) == clean


def test_keys_may_be_spelled_as_people_spell_them(tmp_path):
    text = 'Colour = "Rose"\nmodel = "a/b"\ntabs = "OCR"\n[settings]\nmax-new-tokens = 9\nlocked = ["max_new_tokens"]'
    fields = read_demo(write_demo(tmp_path, text))
    assert [fields[name] for name in ("color", "models", "tabs", "locked")] == [
        "rose",
        ("a/b",),
        ("ocr",),
        {"max_tokens"},
    ]
    assert fields["defaults"].sampling.max_tokens == 9


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        ('titel = "A"', "There is no key titel. Did you mean title?"),
        ('descripton = "A"', "Did you mean description?"),
        ('sytem_prompt = "A"', "Did you mean system_prompt?"),
        ('zzzz = "A"', "Choose from: title, "),
        ("temprature = 1", "Did you mean temperature? It belongs in the table [settings]."),
        ("[settings]\ntemprature = 1", "no key settings.temprature. Did you mean temperature?"),
        ('[[examples]]\npromt = "A"', "no key examples[1].promt. Did you mean prompt?"),
        ("temperature = 1", "belongs in the table [settings]"),
        ('[settings]\ntitle = "A"', "Move it above the first [heading]"),
        ('[links]\ntabs = ["chat"]', "above the first [heading]"),
        ('locked = ["temperatur"]', "Did you mean temperature?"),
        ('tabs = ["chats"]', "Did you mean chat?"),
        ("tabs = []", "names no tab"),
        ('theme = "sofft"', "Did you mean soft?"),
        ('color = "red; } body { display: none"', "color takes a name"),
        ("[settings]\ntemperature = 3", "between 0 and 2"),
        ("[settings]\ntemperature = nan", "between 0 and 2"),
        ("[settings]\nseed = inf", "a whole number"),
        ('[settings]\ntemperature = "0.2"', "takes a number"),
        ('feedback = "yes"', "true or false"),
        ('links.paper = "javascript:alert(1)"', "starts with https://"),
        ('logo = "absent.png"', "there is no file at"),
        ('logo = "demo.toml"', "demo.toml"),
        ('mode = "a/b"', "Did you mean models?"),
        ('color = "rgb(999, 0, 0)"', "color takes a name"),
        ('logo = "~nobody-at-all/a.png"', "logo takes a path"),
        ('logo = "a\\u0000.png"', "logo takes a path"),
        ('models = "./a\\u0000"', "models takes a path"),
        pytest.param(f'logo = "data:image/png;base64,{"A" * 300}"', "logo", id="long name"),
        pytest.param(f"tabs = {'[' * 2000}", "not valid TOML", id="deep list"),
        pytest.param(f"settings.seed = {'9' * 5000}", "not valid TOML", id="long number"),
        ('emoji = "smile"', "one emoji"),
        (f'short_description = "{"x" * 61}"', "the Hub takes 60"),
        ('title =\xa0"Acme"', "It reads 'title =\\xa0"),
        ("title = Acme", "not valid TOML: Invalid value (at line 1"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, sentence):
    with pytest.raises(InvalidRequest) as refusal:
        read_demo(write_demo(tmp_path, text + "\n"))
    assert sentence in str(refusal.value)
    assert str(refusal.value).startswith(str(tmp_path / "demo.toml"))


def test_a_misspelled_preset_is_named():
    with pytest.raises(InvalidRequest, match="Did you mean vision"):
        read_demo("vison")


def test_any_text_is_read_back_as_it_was_written():
    rng = random.Random(18)
    pieces = ['"', '"""', "'''", "\\", "\n", "\r\n", "\t", " ", "#", "é", "🙂", "\x00", "\x7f", "\x1b", "word", "[x]"]
    for _ in range(300):
        text = "a" * rng.randrange(2) + "".join(rng.choices(pieces, k=rng.randint(1, 8)))
        defaults = Defaults(sampling=Sampling(temperature=0, stop=(text,)), thinking=False)
        demo = Settings(description=text, defaults=defaults, examples=(Example("Hi", answer=text),))
        assert Settings(**read_keys(tomllib.loads(demo_text(demo)))) == demo


def test_two_files_of_one_name_stay_apart(tmp_path):
    files = tuple(tmp_path / folder / "a b.txt" for folder in "xy")
    for file in files:
        file.parent.mkdir()
        file.write_text(file.parent.name)
    packed = bundle(Settings(examples=(Example("Compare", files),)))
    (example,) = tomllib.loads(packed["demo.toml"].decode())["examples"]
    assert [packed[place] for place in example["files"]] == [b"x", b"y"]


def test_flags_and_variables_override_the_file(tmp_path):
    file = write_demo(tmp_path, FULL)
    add_serve_flags(parser := argparse.ArgumentParser())
    flags, environment = EnvironmentFlags(parser), {"LENSHUB_DEMO": str(file), "LENSHUB_FEEDBACK": "0"}
    flags.fill(args := parser.parse_args(["-m", "acme/other", "--system", "", "--no-sign-in"]), environment)
    changed = {"models": ("acme/other",), "system_prompt": "", "feedback": False, "sign_in": False}
    assert read_settings(args, environment) == replace(Settings(**read_demo(file)), **changed)
