import errno
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest
from huggingface_hub import constants, scan_cache_dir, try_to_load_from_cache

from hub.core.errors import Busy, ModelError, ModelNotFound
from hub.core.generators import drain
from hub.hf import fetch, fetch_config, fetch_projector, fetch_tokenizer, parse_model
from hub.hf.failures import Unreachable, explained
from hub.hf.inventory import delete, stored_models
from tests.real_models import TEXT_MODEL
from tests.stand_in.repositories import DESCRIPTION, GGUF, MODEL, WEIGHTS, already_downloaded
from tests.stand_in.wire import Refusal

REF = parse_model("acme/tiny")


def pieces(hub):
    return list(hub.cache.glob("*/blobs/*.incomplete"))


def until_bytes_arrive(fetching):
    return next(progress for progress in fetching if progress.done > len(WEIGHTS) // 4)


def test_a_sharded_gated_model_arrives_with_progress_and_then_needs_no_network(stand_in, monkeypatch):
    index = json.dumps({"weight_map": {"x": "part[1].safetensors", "y": "part[2].safetensors"}}).encode()
    shards = {"part[1].safetensors": WEIGHTS, "part[2].safetensors": WEIGHTS[::-1]}
    wanted = {**DESCRIPTION, "model.safetensors.index.json": index, **shards}
    stand_in.models.publish(REF.repo, {**wanted, "pytorch_model.bin": b"b", "onnx/m.onnx": b"o"}, readers={"hf_yes"})
    monkeypatch.setenv("HF_TOKEN", "hf_yes")
    seen = []
    folder = drain(fetch(REF), seen.append)

    assert {file.name: file.read_bytes() for file in folder.iterdir()} == wanted
    assert try_to_load_from_cache(REF.repo, "config.json") == str(folder / "config.json")
    assert [step.done for step in seen] == sorted(step.done for step in seen)
    assert seen[-1].done == seen[-1].total == sum(map(len, wanted.values()))

    stand_in.calls.clear()
    assert fetch_config(REF) == drain(fetch_tokenizer(REF)) == drain(fetch(REF), pytest.fail) == folder
    assert stand_in.calls == []


def test_a_config_or_a_tokenizer_comes_without_weights(stand_in):
    stand_in.models.publish(REF.repo, {**MODEL, "preprocessor_config.json": b"[3]"})
    drain(fetch_tokenizer(REF))
    assert set(stand_in.models.sent) == set(DESCRIPTION)
    folder = fetch_config(REF)
    assert set(stand_in.models.sent) == {*DESCRIPTION, "preprocessor_config.json"}
    assert stored_models() == []
    stand_in.go_down()
    assert fetch_config(REF) == folder


def test_one_gguf_quantization_comes_with_its_shards_and_its_projector_when_asked(stand_in):
    stand_in.models.publish(REF.repo, GGUF)
    ref = parse_model("acme/tiny:q8_0")
    first = drain(fetch(ref))
    assert first.name == "tiny-Q8_0-00001-of-00002.gguf"
    assert sorted(stand_in.models.sent) == [file for file in GGUF if file.startswith("Q8_0/")]
    assert drain(fetch_projector(ref)).read_bytes() == GGUF["mmproj-tiny-f16.gguf"]
    stand_in.go_down()
    assert drain(fetch(ref)) == first
    assert drain(fetch_projector(ref)).exists()


@pytest.mark.parametrize(
    ("beside", "found"),
    [
        (["eye-2B-F16.gguf", "mmproj-model-f16.gguf", "._mmproj-model-f16.gguf"], "mmproj-model-f16.gguf"),
        (["other-Q8_0.gguf", "mmproj-other-f16.gguf"], None),
        (["other-Q8_0.gguf", "mmproj-other-f16.gguf", "mmproj-Eye-2B-f32.gguf"], "mmproj-Eye-2B-f32.gguf"),
    ],
)
def test_a_local_model_gets_no_other_models_projector(tmp_path, beside, found):
    for name in ("eye-2B-Q4_K_M.gguf", *beside):
        (tmp_path / name).touch()
    assert drain(fetch_projector(parse_model(str(tmp_path / "eye-2B-Q4_K_M.gguf")))) == (found and tmp_path / found)


@pytest.mark.parametrize("listing_kept", [True, False])
def test_a_model_that_another_program_fetched_starts_offline(stand_in, listing_kept):
    commit = already_downloaded(stand_in, REF.repo, {**MODEL, "vocab.json": b"[3]"}, only=list(MODEL))
    if not listing_kept:
        shutil.rmtree(next(stand_in.cache.glob("*/trees")))
        stand_in.cache = stand_in.cache.rename(stand_in.cache.with_name("moved"))  # The client remembers by path.
        constants.HF_HUB_CACHE = str(stand_in.cache)
    stand_in.go_down()
    assert fetch_config(REF).name == drain(fetch(REF)).name == commit


def test_a_cancelled_update_stops_and_leaves_the_old_commit_in_place(stand_in):
    old = already_downloaded(stand_in, REF.repo)
    stand_in.models.publish(REF.repo, {**MODEL, "model.safetensors": WEIGHTS[::-1]})
    stand_in.models.stall("model.safetensors")
    others = set(psutil.Process().children())
    updating = fetch(REF, update=True)
    until_bytes_arrive(updating)
    (child,) = set(psutil.Process().children()) - others
    assert pieces(stand_in)
    updating.close()
    assert not child.is_running()
    assert not pieces(stand_in)
    assert drain(fetch(REF)).name == old


def test_nothing_of_ours_is_in_the_cache_during_a_download_that_can_be_deleted_by_its_name(stand_in):
    stand_in.models.publish(REF.repo, MODEL)
    stand_in.models.stall("model.safetensors")
    with closing(fetch(REF)) as fetching:
        until_bytes_arrive(fetching)
        assert {path.name for path in stand_in.cache.glob("models--*/*")} <= {"blobs", "refs", "snapshots", "trees"}
        assert {path.suffix for path in stand_in.cache.glob(".locks/*/*")} <= {".lock"}
    assert scan_cache_dir(stand_in.cache).warnings == []
    delete("acme/tiny@main")
    fetch_config(REF)
    assert stored_models() == []


def test_a_branch_that_moves_during_an_update_stays_on_a_commit_that_works(stand_in):
    old = already_downloaded(stand_in, REF.repo)
    fetched = stand_in.models.publish(REF.repo, {**MODEL, "model.safetensors": WEIGHTS[::-1]})
    updating = fetch(REF, update=True)
    until_bytes_arrive(updating)
    stand_in.models.publish(REF.repo, {**MODEL, "model.safetensors": b"newest"})
    assert drain(updating).name == fetched
    stand_in.go_down()
    assert drain(fetch(REF)).name == old


def test_a_killed_download_is_incomplete_and_can_be_finished(stand_in):
    stand_in.models.publish(REF.repo, MODEL)
    stall = stand_in.models.stall("model.safetensors")
    script = "from hub.core.generators import drain; from hub.hf import *; drain(fetch(parse_model('acme/tiny')))"
    with subprocess.Popen([sys.executable, "-c", script]) as pull:
        assert stall.reached.wait(120)
        (child,) = psutil.Process(pull.pid).children()
        pull.kill()
    while child.is_running() and child.status() != psutil.STATUS_ZOMBIE:
        psutil.wait_procs([child], timeout=0.05)
    assert [(model.name, model.complete) for model in stored_models()] == [(REF.repo, False)]
    assert (drain(fetch(REF)) / "model.safetensors").read_bytes() == WEIGHTS
    assert [model.complete for model in stored_models()] == [True]
    assert not pieces(stand_in)


def test_a_dropped_connection_is_resumed(stand_in):
    stand_in.models.publish(REF.repo, MODEL)
    stand_in.models.stall("model.safetensors").drop()
    assert (drain(fetch(REF)) / "model.safetensors").read_bytes() == WEIGHTS
    assert any(call.start for call in stand_in.calls)


@pytest.mark.slow
def test_a_connection_that_stays_lost_is_explained(stand_in):
    """Slow, because the client tries five more times, a second apart."""
    stand_in.models.publish(REF.repo, MODEL)
    stand_in.models.stall("model.safetensors")
    fetching = fetch(REF)
    until_bytes_arrive(fetching)
    stand_in.go_down()
    with pytest.raises(Unreachable, match="Check your connection"):
        drain(fetching)
    assert [model.complete for model in stored_models()] == [False]


@pytest.mark.parametrize(
    ("name", "trouble", "kind", "sentence"),
    [
        ("acme/typo", lambda hub: None, ModelNotFound, "not found on the Hub. Check the spelling"),
        ("acme/tiny@v9", lambda hub: None, ModelNotFound, "revision that does not exist"),
        ("acme/tiny", lambda hub: hub.limit_rate(42), Busy, "Try again in 42 seconds"),
        ("acme/tiny", lambda hub: hub.go_down(), Unreachable, "Check your connection"),
        ("acme/tiny", lambda hub: setattr(hub, "refusal", Refusal(503)), Unreachable, "error 503"),
        ("acme/tiny", lambda hub: setattr(constants, "HF_HUB_OFFLINE", True), Unreachable, "HF_HUB_OFFLINE is set"),
    ],
)
def test_each_failure_has_its_sentence(stand_in, name, trouble, kind, sentence):
    stand_in.models.publish(REF.repo, MODEL)
    trouble(stand_in)
    for attempt in (fetch_config, lambda ref: drain(fetch(ref))):
        with pytest.raises(kind, match=sentence):
            attempt(parse_model(name))
    assert stored_models() == []


@pytest.mark.parametrize("lacking", ["/tree/{}", "{}/config.json", "{}/model.safetensors"])
def test_a_mirror_that_is_behind_is_no_misspelling_and_still_gives_an_earlier_commit(stand_in, lacking):
    earlier = stand_in.models.publish(REF.repo, MODEL)
    latest = stand_in.models.publish(REF.repo, {**MODEL, "README.md": b"news"})
    stand_in.lacking = [lacking.format(latest)]
    with pytest.raises(Unreachable, match="knows acme/tiny, but did not send all its files"):
        drain(fetch(REF))
    assert (drain(fetch(parse_model(f"{REF.repo}@{earlier}"))) / "model.safetensors").read_bytes() == WEIGHTS


def test_a_gated_model_says_where_to_ask_and_leaves_nothing_to_finish(stand_in):
    stand_in.models.publish(REF.repo, MODEL, readers={"hf_other"})
    for attempt in (fetch_config, lambda ref: drain(fetch(ref))):
        with pytest.raises(ModelError, match=f"gated. Accept its terms at {stand_in.url}/acme/tiny, then set HF_TOKEN"):
            attempt(REF)
    assert stored_models() == []


def test_disk_space_is_checked_before_any_file_moves(stand_in, monkeypatch):
    stand_in.models.publish(REF.repo, MODEL)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1_000_000))
    with pytest.raises(ModelError, match=r"needs 3\.1 MB of disk and 1\.0 MB is free"):
        drain(fetch(REF))
    assert stand_in.models.sent == []


def test_a_disk_that_fills_up_is_explained():
    with pytest.raises(ModelError, match="disk filled up while acme/tiny"), explained("acme/tiny"):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_real_model_downloads(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    seen = []
    folder = drain(fetch(parse_model(TEXT_MODEL)), seen.append)
    sizes = {file.name: file.stat().st_size for file in folder.iterdir()}
    assert sizes["model.safetensors"] == 269_060_552
    assert {name.rpartition(".")[2] for name in sizes} == {"json", "txt", "safetensors"}
    assert seen[-1].total == sum(sizes.values())
    assert any(0 < step.done < step.total for step in seen)
    shutil.rmtree(tmp_path)
