import sys

import psutil
import pytest
import torch
import transformers as tf

from benchmarks import shapes
from benchmarks.processes import watched
from benchmarks.random_models import random_words, save_random
from benchmarks.roofline import past_bytes
from benchmarks.rows import FAILED, Row, best_of, speed_row, surviving


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "billions"),
    [
        ("qwen3.5-0.8b", 0.853),
        ("gemma-3-1b", 1.0),
        ("gemma-4-e2b", 4.63),
        ("lfm2-350m", 0.354),
        ("moe-1.3b", 1.34),
        ("qwen3-0.6b", 0.596),
        ("qwen3-vl-2b", 2.13),
        ("minicpm-v-4.6", 1.3),
        ("paddleocr-vl", 0.906),
    ],
)
def test_a_shape_has_its_models_size(name, billions):
    config, _ = shapes.DESIGNS[name]()
    auto = tf.AutoModelForImageTextToText if name in shapes.VISION else tf.AutoModelForCausalLM
    with torch.device("meta"):
        assert auto.from_config(config).num_parameters() / 1e9 == pytest.approx(billions, rel=0.01)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("qwen3-0.6b", 28 * 4000 * 8 * 128 * 4),
        ("lfm2-350m", 6 * 4000 * 8 * 64 * 4),
        ("gemma-4-e2b", (28 * 512 * 256 + 7 * 4000 * 512) * 4),
        ("qwen3.5-0.8b", 6 * 4000 * 2 * 256 * 4 + 18 * 16 * 128 * 128 * 4),
    ],
)
def test_a_token_reads_only_the_past_that_its_layers_keep(name, expected):
    assert past_bytes(shapes.TEXT[name]()[0].get_text_config(), 4000) == expected


def test_a_random_mixture_takes_a_word_as_a_token_and_spreads_over_its_experts(tmp_path):
    config, tokenizer = shapes.TEXT["moe-1.3b"]()
    config.update({"vocab_size": 12_000, "hidden_size": 64, "num_hidden_layers": 2, "moe_intermediate_size": 8})
    save_random((config, tokenizer), tmp_path)
    ids = tf.AutoTokenizer.from_pretrained(tmp_path)(random_words(200, seed=0), return_tensors="pt").input_ids
    output = tf.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)(ids, output_router_logits=True)
    assert ids.shape == (1, 200)
    assert output.logits.isfinite().all()
    assert len(output.router_logits[-1].topk(4).indices.unique()) == 32


def test_a_failure_becomes_a_row_after_those_that_were_measured():
    def rows():
        yield Row("first", "1")
        raise RuntimeError("cannot open\nthe | file")

    assert list(surviving("second", rows())) == [
        Row("first", "1"),
        Row("second", FAILED, note="RuntimeError: cannot open the / file"),
    ]


def test_a_verdict_needs_the_other_side():
    assert str(speed_row("x", [30, 20], "F16", 2)) == "| x | 30.0 tokens/s | 20.0 (F16) | 1.50 | 2.00, **missed** |  |"
    assert str(speed_row("x", [30], "F16", 2)) == "| x | 30.0 tokens/s |  |  |  |  |"


def test_sides_take_turns_until_patience_ends():
    speeds = iter([1, 5, 3, 4, 7, 8])
    assert best_of(speeds.__next__, speeds.__next__, rounds=2) == [3, 5]
    assert best_of(speeds.__next__, speeds.__next__, rounds=2, patience=-1) == [7, 8]


@pytest.mark.slow
def test_a_watched_command_shows_its_peak_and_leaves_no_child():
    script = """
import subprocess, sys, time
quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"], start_new_session=True, **quiet).pid)
held = b"x" * 100_000_000
time.sleep(3)
"""
    outcome = watched([sys.executable, "-c", script])
    assert outcome.peak_bytes > 100_000_000
    try:
        child = psutil.Process(int(outcome.stdout))
        psutil.wait_procs([child], timeout=2)
        assert child.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        pass
