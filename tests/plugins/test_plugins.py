"""A real package, built and installed by pip, is found through its entry points."""

import subprocess
import sys
from pathlib import Path

import pytest

from hub import InvalidRequest, ModelError, load, load_tokenizer
from hub.cli import main
from hub.core.errors import PluginError
from hub.core.events import collect
from hub.core.messages import Reasoning, Text
from hub.core.request import Tool
from hub.output import ReplyParser, choose_dialect
from tests.families.harness import Subject, greedy, photo, user
from tests.gguf_samples import byte_level_keys, write_gguf
from tests.tiny import checkpoint


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    target = tmp_path_factory.mktemp("site")
    install = ["install", "--quiet", "--no-index", "--no-build-isolation", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", *install, Path(__file__).with_name("example")], check=True)
    return target


@pytest.fixture(autouse=True)
def installed(site, monkeypatch):
    monkeypatch.syspath_prepend(site)


def test_a_backend_answers_by_its_name_or_as_a_scheme_and_offers_its_own_default(capsys):
    with load("polly", engine="parrot://perch") as model:
        assert model.ask("Pieces of eight") == "Pieces of eight "
    assert main(["chat", "--engine", "parrot", "Land ho"]) == 0
    assert capsys.readouterr().out.strip() == "Land ho"
    with pytest.raises(ModelError, match="no parrot named flint"):
        load("flint", engine="parrot")
    with pytest.raises(InvalidRequest, match="takes auto, parrot, transformers"):
        load("polly", engine="macaw")


def test_a_family_brings_its_input_processor_and_prompts():
    backend, chat = Subject(checkpoint("llava")).cold, user(photo(1), photo(2), "These?")
    assert backend.info.ocr_prompts == {"text": "<read>"}
    assert [knob.name for knob in backend.info.knobs] == ["numbered"]
    assert "Figure 2: " in backend.measure(greedy(chat)).text
    assert "Figure" not in backend.measure(greedy(chat, processor_kwargs={"numbered": False})).text


def test_parsers_are_chosen_by_name():
    dialect = choose_dialect("{{ tools }}", reasoning_parser="scratchpad", tool_parser="bang")
    parser = ReplyParser(dialect, tools=[Tool("tide")])
    events = [*parser.feed('[notes]Hm.[/notes]Let me look.!call tide {"port": "Brest"}!end'), *parser.finish()]
    reasoning, text, call = collect(events).parts
    assert (reasoning, text) == (Reasoning("Hm."), Text("Let me look."))
    assert (call.name, call.arguments) == ("tide", '{"port": "Brest"}')


def test_a_splitter_serves_the_files_that_name_it(tmp_path):
    file = write_gguf(tmp_path / "v.gguf", byte_level_keys(["a b", "1 2"], pre="letters"))
    tokenizer = load_tokenizer(file)
    assert [tokenizer.piece(token_id) for token_id in tokenizer.encode("ab12")] == [b"a", b"b", b"12"]


def test_a_broken_plugin_is_reported_by_name():
    with pytest.raises(PluginError, match=r"'gemma3' \(lenshub_example_missing:family\) failed to load"):
        Subject(checkpoint("gemma3")).open()
    with pytest.raises(PluginError, match=r"'mistyped'.* must be a ReasoningFormat"):
        choose_dialect("", reasoning_parser="mistyped")
