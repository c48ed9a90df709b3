import shutil

import pytest
from huggingface_hub import constants, scan_cache_dir

from hub.core.errors import InvalidRequest, ModelNotFound
from hub.hf.cache import CachedRepo
from hub.hf.claims import claimed
from hub.hf.inventory import delete, stored_models
from tests.stand_in.repositories import GGUF, MODEL, WEIGHTS, already_downloaded

NEWER = {**MODEL, "model.safetensors": b"newer"}


def listed():
    return {model.name: model.complete for model in stored_models()}


def test_no_cache_lists_nothing(stand_in):
    assert stored_models() == []


def test_revisions_and_quantizations_are_listed_with_sizes(stand_in):
    old = already_downloaded(stand_in, "acme/tiny")
    new = already_downloaded(stand_in, "acme/tiny", NEWER)
    quants = already_downloaded(stand_in, "acme/gguf", GGUF, only=["tiny-Q4*", "*00001-of*"])
    assert {model.name: (model.commit, model.size, model.complete) for model in stored_models()} == {
        "acme/tiny": (new, sum(map(len, NEWER.values())), True),
        f"acme/tiny@{old}": (old, sum(map(len, MODEL.values())), True),
        "acme/gguf:Q4_K_M": (quants, 400, True),
        "acme/gguf:Q8_0": (quants, 500, False),
    }


def test_the_hidden_files_of_macos_are_passed_over(stand_in):
    commit = already_downloaded(stand_in, "acme/tiny")
    cached = CachedRepo("acme/tiny")
    for folder in (cached.folder / "refs", cached.assets / "unfinished" / commit):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".DS_Store").write_bytes(b"\0\0\0\1Bud1\xff")
    assert listed() == {"acme/tiny": True}


def test_deleting_a_revision_spares_a_fork_and_the_files_that_other_revisions_share(stand_in):
    forks = [f"fork{number}/tiny" for number in range(4)]
    (old,) = {already_downloaded(stand_in, name) for name in ("acme/tiny", *forks)}
    already_downloaded(stand_in, "acme/tiny", NEWER)
    assert delete(f"acme/tiny@{old}") == len(WEIGHTS)
    assert listed() == dict.fromkeys(["acme/tiny", *forks], True)
    assert scan_cache_dir(stand_in.cache).warnings == []


def test_a_plain_name_deletes_every_revision_and_nothing_else(stand_in):
    for name, files in (("acme/tiny", MODEL), ("acme/tiny", NEWER), ("acme/tiny-2", MODEL)):
        already_downloaded(stand_in, name, files)
    assert delete("acme/tiny") > len(WEIGHTS)
    assert listed() == {"acme/tiny-2": True}


def test_deleting_a_quantization_spares_the_others(stand_in):
    already_downloaded(stand_in, "acme/gguf", GGUF)
    assert delete("acme/gguf:q8_0") == 800
    assert listed() == {"acme/gguf:Q4_K_M": True}
    delete("acme/gguf:Q4_K_M")
    assert listed() == {}
    delete("acme/gguf")
    assert not list(stand_in.cache.glob("models--*"))


def test_a_damaged_repository_is_listed_and_can_be_deleted(stand_in):
    already_downloaded(stand_in, "acme/tiny")
    (next(stand_in.cache.glob("*/snapshots/*")) / "config.json").resolve().unlink()
    assert listed() == {"acme/tiny": False}
    delete("acme/tiny")
    assert listed() == {}


def test_what_is_claimed_or_local_or_absent_is_not_deleted(stand_in, tmp_path):
    already_downloaded(stand_in, "acme/tiny")
    with claimed("https://huggingface.co/acme/tiny"), pytest.raises(InvalidRequest, match="in use"):
        delete("acme/tiny")
    own = shutil.copytree(stored_models()[0].folder, tmp_path / "own")
    with pytest.raises(InvalidRequest, match="path of your own"):
        delete(str(own))
    for name in ("acme/other", "acme/tiny@v2", "acme/tiny:Q8_0"):
        with pytest.raises(ModelNotFound, match="not on this disk"):
            delete(name)
    assert listed() == {"acme/tiny": True}
    assert delete("acme/tiny@main") > 0


def test_a_claim_that_cannot_be_made_is_reported(stand_in, tmp_path, monkeypatch, caplog):
    already_downloaded(stand_in, "acme/tiny")
    (tmp_path / "file").touch()
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "file"))
    with claimed("acme/tiny"):
        assert "acme/tiny cannot be locked" in caplog.text
        assert "HF_ASSETS_CACHE" in caplog.text


def test_removing_the_last_model_by_its_part_spares_other_programs_files(stand_in):
    theirs = already_downloaded(stand_in, "acme/gguf", {"model.onnx": b"graph"})
    commit = already_downloaded(stand_in, "acme/gguf", GGUF | {"README.md": b"card"}, only=["tiny-Q4*", "README.md"])
    cached = CachedRepo("acme/gguf")
    delete("acme/gguf:Q4_K_M")
    assert (cached.sizes(commit), cached.sizes(theirs)) == ({"README.md": 4}, {"model.onnx": 5})
    already_downloaded(stand_in, "acme/gguf", MODEL)
    delete("acme/gguf@main")
    assert (listed(), cached.sizes(theirs)) == ({}, {"model.onnx": 5})
