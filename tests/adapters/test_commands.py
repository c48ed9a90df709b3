"""An adapter in `info`, `pull`, `list`, `remove`, `tokenize` and `space`, on the stand-in Hub."""

import json
import shutil
import tomllib
from contextlib import closing

import pytest
import yaml

import hub
from hub.cli import main
from hub.deploy import push
from tests.adapters.training import configured
from tests.stand_in.repositories import RUNNABLE
from tests.stand_in.spaces import Account
from tests.stand_in.uploads import ModelUploads

TOKEN = "hf_token_of_ada"


@pytest.fixture
def lenshub(capsys):
    def run(*words, status=0):
        assert main(list(map(str, words))) == status
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in words else out + err

    return run


@pytest.fixture
def as_ada(published, monkeypatch):
    ModelUploads(published)
    published.spaces.accounts[TOKEN] = Account("ada")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setattr(push, "POLL_SECONDS", 0)
    return published


def test_info_counts_the_base_and_moves_no_weights(published, lenshub):
    of_base, ours = (lenshub("info", name, "--json") for name in ("acme/base", "acme/pirate"))
    assert (ours["base_model"], ours["supported"], ours["chat"], ours["downloaded"]) == ("acme/base", True, True, False)
    assert ours["context_length"] == of_base["context_length"]
    assert ours["download_bytes"] > of_base["download_bytes"]
    assert ours["verdicts"]["4bit"]["needed_bytes"] > of_base["verdicts"]["4bit"]["needed_bytes"]
    assert not [file for file in published.models.sent if file.endswith(".safetensors")]


@pytest.mark.slow
def test_info_says_why_an_adapter_would_not_run(published, adapter, lenshub):
    published.models.publish("acme/8b", RUNNABLE)
    assert "Adapter of  acme/base" in lenshub("info", adapter)
    for base, words in (("acme/8b", "another shape"), ("acme/gone", "not found on the Hub")):
        assert words in lenshub("info", configured(adapter, base_model_name_or_path=base), "--json")["problem"]


def test_the_tokenizer_is_the_bases_unless_it_has_its_own(published, adapter, lenshub):
    expected = lenshub("tokenize", "-m", "acme/base", "Ahoy")
    assert lenshub("tokenize", "-m", "acme/pirate", "Ahoy") == lenshub("tokenize", "-m", adapter, "Ahoy") == expected


@pytest.mark.slow
def test_pull_list_chat_without_the_hub_and_remove(published, lenshub):
    lenshub("pull", "acme/pirate")
    listed = {entry["name"]: (entry["complete"], entry.get("base_model")) for entry in lenshub("list", "--json")}
    assert listed == {"acme/base": (True, None), "acme/pirate": (True, "acme/base")}
    published.go_down()
    with closing(hub.load("acme/pirate")) as model:
        assert model.info.base_model == "acme/base"
        assert "in use" in lenshub("remove", "acme/base", "-y", status=1)
    lenshub("remove", "acme/base", "-y")
    assert lenshub("list").split()[-9:-7] == ["incomplete", "acme/base"]


@pytest.mark.slow
def test_pull_of_a_local_adapter_fetches_its_base(published, adapter, lenshub):
    lenshub("pull", adapter)
    assert [entry["name"] for entry in lenshub("list", "--json")] == ["acme/base"]


@pytest.mark.slow
def test_a_space_preloads_the_base_once(published, lenshub, tmp_path):
    lenshub("space", "export", tmp_path / "space", "-m", "acme/pirate", "--speech-model", "none")
    card = next(yaml.safe_load_all((tmp_path / "space/README.md").read_text()))
    assert [line.split()[0] for line in card["preload_from_hub"]] == card["models"] == ["acme/pirate", "acme/base"]
    assert tomllib.loads((tmp_path / "space/demo.toml").read_text())["models"] == ["acme/pirate"]


@pytest.mark.slow
def test_push_uploads_a_local_adapter_privately_and_only_when_asked(as_ada, adapter, lenshub):
    for leftover in ("optimizer.pt", "trainer_state.json", "train.jsonl", "data.json", "train.py", ".env"):
        (adapter / leftover).write_text("{}")
    (adapter / "chat_template.jinja").write_text("Arr")
    configured(adapter, base_model_name_or_path="/mnt/hub/models--acme--base/snapshots/" + "0" * 40)
    words = ("space", "push", "demo", "-m", adapter, "-m", "acme/base")
    assert "--upload-adapters" in lenshub(*words, status=1)
    assert "ada/demo-pirate" not in as_ada.models.repos

    def pushed():
        assert "--secret HF_TOKEN" in lenshub(*words, "--upload-adapters")
        name, base = tomllib.loads(as_ada.spaces.spaces["ada/demo"].files["demo.toml"].decode())["models"]
        repo = as_ada.models.repos[name.partition("@")[0]]
        assert (repo.facts["id"], repo.facts["private"], base) == ("ada/demo-pirate", True, "acme/base")
        return name, repo.commits[repo.refs[name.partition("@")[2]]]

    first, files = pushed()
    kept = {".gitattributes", "README.md", "adapter_config.json", "adapter_model.safetensors"}
    assert files.keys() == kept | {"chat_template.jinja"}
    assert files["adapter_model.safetensors"] == (adapter / "adapter_model.safetensors").read_bytes()
    assert json.loads(files["adapter_config.json"])["base_model_name_or_path"] == "acme/base"
    (adapter / "chat_template.jinja").unlink()
    second, files = pushed()
    assert (files.keys(), second == first) == (kept, False)


@pytest.mark.parametrize(("private", "words"), [(False, "a public repository"), (True, "lenshub did not make")])
@pytest.mark.slow
def test_push_never_overwrites_or_publishes(as_ada, adapter, lenshub, private, words):
    as_ada.models.publish("ada/demo-pirate", {"notes.txt": b"mine"}, private=private)
    assert words in lenshub("space", "push", "demo", "-m", adapter, "--upload-adapters", status=1)
    assert len(as_ada.models.repos["ada/demo-pirate"].commits) == 1


@pytest.mark.slow
def test_nothing_is_uploaded_if_the_space_could_not_run(as_ada, adapter, trained, lenshub, tmp_path):
    local_base = shutil.copytree(trained, tmp_path / "other")
    told = lenshub("space", "push", "demo", "-m", adapter, "-m", local_base, "--upload-adapters", status=1)
    assert f"the base of {local_base}" in told
    assert not [name for name in as_ada.models.repos if name.startswith("ada/")]
