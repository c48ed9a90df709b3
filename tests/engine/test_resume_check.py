"""A model that the census has not seen is tried as it loads."""

import json
import shutil

import pytest

from hub.engine.compute_path import WHOLE_PROMPTS_NOTICE
from tests.families.harness import Answer, assistant, greedy, open_model, user
from tests.tiny import checkpoint

OWN_CODE = """
from transformers import LlamaConfig, LlamaForCausalLM

class OwnConfig(LlamaConfig):
    model_type = "own"

class OwnModel(LlamaForCausalLM):
    config_class = OwnConfig

    def forward(self, input_ids, cache=None, **more):
        if cache.get_seq_length() and input_ids.shape[1] > 1:
            {flaw}
        return super().forward(input_ids=input_ids, cache=cache, **more)
"""
FLAWS = {"none": "pass", "wrong": "input_ids = input_ids.flip(1)", "crash": "raise IndexError"}
FIRST = greedy(user("Count. " * 20), tokens=12)
LATER = greedy(*FIRST.messages, assistant("One."), user("Count. " * 90), tokens=12)


@pytest.mark.parametrize("flaw", FLAWS)
def test_remote_code_answers_rightly_and_keeps_the_prefix_cache_only_if_it_resumes(flaw, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    folder = shutil.copytree(checkpoint("llama2"), tmp_path / flaw)
    (folder / "own.py").write_text(OWN_CODE.format(flaw=FLAWS[flaw]))
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | own))
    backend = open_model(folder, trust_remote_code=True, dtype="float32", device="cpu")
    sound = open_model(checkpoint("llama2"), dtype="float32", device="cpu")

    for request in (FIRST, LATER):
        answer = Answer(backend.generate(request))
        answer.assert_equals(Answer(sound.generate(request)))
    assert (WHOLE_PROMPTS_NOTICE in backend.info.notices) == (flaw != "none")
    assert (answer.finished.cached_tokens > 0) == (flaw == "none")
    assert flaw == "none" or answer.finished.drafted_tokens == 0


def test_another_release_of_transformers_is_tried_too(monkeypatch):
    monkeypatch.setattr("hub.engine.compute_path.resumes_alike", lambda *_: False)
    assert WHOLE_PROMPTS_NOTICE not in open_model(checkpoint("llama2")).info.notices
    monkeypatch.setattr("hub.models.libraries.tested_versions", lambda: {"transformers": "5.0.0"})
    assert WHOLE_PROMPTS_NOTICE in open_model(checkpoint("llama2")).info.notices
