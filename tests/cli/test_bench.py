import json

import pytest

from hub.cli import main
from hub.cli.workloads import long_answer
from hub.core.errors import ModelError
from hub.core.events import Finished
from hub.core.messages import Message
from hub.core.request import Request, Sampling
from tests.tiny import checkpoint

REQUEST = Request((Message.of("user", "Go on."),), Sampling(max_tokens=100))


def bench(*flags):
    return main(["bench", "-m", str(checkpoint("qwen3")), "--device", "cpu", "--runs", "2", "-n", "8", *flags])


def test_it_times_the_fused_path_on_a_prompt_of_the_length_asked_for(capsys):
    assert bench("--json", "--prompt-tokens", "300", "--quant", "8bit") == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["path"], report["precision"]) == ("fused kernels", "8-bit")
    assert report["prompt_tokens"] == pytest.approx(300, abs=10)
    assert 4 <= report["answer_tokens"] <= 8
    assert report["resident_bytes"] > report["weights_bytes"] > 0
    assert all(value > 0 for name, value in report.items() if "second" in name)


def test_it_prints_a_line_for_each_figure(capsys):
    assert bench("--no-fused") == 0
    heading, *lines = capsys.readouterr().out.splitlines()
    assert heading.endswith("transformers)")
    assert [line[:11].strip() for line in lines] == ["load", "first token", "prompt", "decode", "memory"]


def test_a_prompt_past_the_context_is_refused(capsys):
    assert bench("--prompt-tokens", "5000") == 1
    assert "context" in capsys.readouterr().err


def test_an_answer_that_ends_early_is_drawn_again():
    lengths = {0: 1, 1: 10, 2: 60, 3: 100}
    answer = long_answer(lambda request: iter([Finished("stop", 5, lengths[request.sampling.seed])]), REQUEST)
    assert answer.completion_tokens == 60
    with pytest.raises(ModelError, match="cannot be timed"):
        long_answer(lambda _: iter([Finished("stop", 5, 1)]), REQUEST)
