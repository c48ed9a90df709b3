"""Adapters that the tests train themselves, and peft's own answers with them."""

import copy
import json
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import torch
from peft import LoraConfig, PeftModel, get_peft_model

from hub.backends.transformers_loader import open_transformers
from hub.core.options import LoadOptions
from hub.models.loading import load_model
from tests.backends.hosts import open_with
from tests.families.harness import PLAIN_FP32, Subject, photo, user

QUESTION = user("Which of the two lighthouses is the older one?")
ABOUT_A_PICTURE = user(photo(1), "What is this?")


def train(base, folder, *, message=QUESTION, model=None, steps=3, rate=0.02, saving=None, **settings):
    """A few large steps towards repeating the message, so that every weight matters. `model` is the base, prepared."""
    subject = Subject(base)
    inputs = subject._stock_inputs([message])
    with torch.random.fork_rng(), torch.inference_mode(False), warnings.catch_warnings(action="ignore"):
        torch.manual_seed(0)
        config = LoraConfig(**{"r": 4, "target_modules": "all-linear", "task_type": "CAUSAL_LM"} | settings)
        tuned = get_peft_model(model or subject.stock.model, config)
        optimizer = torch.optim.Adam([weight for weight in tuned.parameters() if weight.requires_grad], rate)
        for _ in range(steps):
            tuned(**inputs, labels=inputs["input_ids"], use_cache=False).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        tuned.save_pretrained(folder, **saving or {})
    return configured(folder, base_model_name_or_path=str(base))


def configured(folder, **settings):
    file = folder / "adapter_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))
    return folder


def fresh(base):
    return load_model(base, LoadOptions(**PLAIN_FP32))


@dataclass
class Tuned(Subject):
    """`folder` is the base, and `stock` the adapter as peft itself runs it. `loaded` is the base, prepared."""

    adapter: Path
    fused: bool = True
    loaded: object = None

    @cached_property
    def stock(self):
        loaded = copy.deepcopy(self.loaded) or fresh(self.folder)
        with warnings.catch_warnings(action="ignore"):
            return replace(loaded, model=PeftModel.from_pretrained(loaded.model, self.adapter).get_base_model())

    def open(self, **options):
        return open_with(open_transformers, self.adapter, LoadOptions(**PLAIN_FP32 | {"fused": self.fused} | options))
