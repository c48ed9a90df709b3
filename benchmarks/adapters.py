"""A LoRA adapter on every linear layer, against its base. The smaller the base, the larger the adapter's share."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import torch
import transformers as tf
from peft import LoraConfig, get_peft_model

from benchmarks.drafting import MODEL
from benchmarks.files import downloaded, kept
from benchmarks.ours import decode_speed, with_path
from benchmarks.rows import PRECISIONS, Row, Selection, best_of, speed_row, surviving
from hub.backends.protocol import Backend, BackendHost
from hub.backends.shared_weights import SharedWeights
from hub.backends.transformers_loader import open_transformers
from hub.cli.workloads import finished, prompt_speed, story_request
from hub.core.generators import drain
from hub.core.options import LoadOptions
from hub.core.request import Request
from hub.core.units import format_bytes
from hub.engine.protocol import Runner
from hub.hf import parse_model
from tests.real_models import TEXT_MODEL

RANK, TARGET = 16, 0.9
SHORT, PROMPT, ANSWER = 40, 512, 64
ROUNDS = 5


def adapters(runner: Runner, selection: Selection) -> Iterator[Row]:
    for model in (TEXT_MODEL, MODEL):
        name = parse_model(model).repo.partition("/")[2]
        adapter = runner.call(partial(kept, f"{name}-lora-{RANK}", partial(_save_adapter, model)))
        for quant in selection.quants:
            title = f"{name}, {PRECISIONS[quant]}, rank {RANK}"
            yield from surviving(title, _rows(runner, title, [str(adapter), model], quant))


def _rows(runner: Runner, title: str, names: list[str], quant: str) -> Iterator[Row]:
    options = replace(LoadOptions(device="cpu", draft="none", cache_bytes=0), quant=quant)
    host = BackendHost(lambda nbytes: None, lambda: 0, lambda: False, runner, cache(SharedWeights))
    with ExitStack() as stack:
        sides = [stack.enter_context(closing(drain(open_transformers(name, options, host)))) for name in names]
        tuned, base = sides
        note = with_path(tuned, f"{format_bytes(tuned.info.memory_bytes - base.info.memory_bytes)} more of weights")
        for work, speed, request in (
            ("decode", decode_speed, story_request(base.measure, SHORT, ANSWER)),
            (f"{PROMPT}-token prompt", _prompt_speed, story_request(base.measure, PROMPT, 1)),
        ):
            speeds = best_of(*(partial(speed, side, request) for side in sides), rounds=ROUNDS)
            yield speed_row(f"{title}: {work}", speeds, "its base", TARGET, note)


def _prompt_speed(backend: Backend, request: Request) -> float:
    return prompt_speed(finished(backend.generate(request)))


def _save_adapter(model: str, folder: Path) -> None:
    """Small random weights: no step's time depends on them, and the answers stay as long as the base's."""
    base = tf.AutoModelForCausalLM.from_pretrained(downloaded(model))
    tuned = get_peft_model(base, LoraConfig(r=RANK, target_modules="all-linear"))
    for name, weight in tuned.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=1e-3)
    tuned.peft_config["default"].base_model_name_or_path = model
    tuned.save_pretrained(folder, save_embedding_layers=False)
