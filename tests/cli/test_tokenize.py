import io
import subprocess
import sys

import pytest

from hub.cli import main
from tests.gguf_samples import byte_level_keys, write_gguf


@pytest.fixture
def file(tmp_path):
    return str(write_gguf(tmp_path / "v.gguf", byte_level_keys(["1 2"])))


@pytest.fixture
def tokenize(file, capsys, monkeypatch):
    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return main(["tokenize", "-m", file, *arguments]), *capsys.readouterr()

    return run


def test_ids_and_pieces_are_listed_with_nothing_that_a_terminal_obeys(tokenize):
    status, out, err = tokenize(stdin="12é\x1b\r\n<|end|>".encode())
    shown = [line.split(maxsplit=1)[1] for line in out.splitlines()]
    assert shown == ["'12'", r"'\xc3'", r"'\xa9'", r"'\x1b'", r"'\r'", r"'\n'", "'<|end|>'"]
    assert (status, out.split()[0], err) == (0, "257", "7 tokens\n")


def test_jsonl_gives_a_list_for_each_string(tokenize):
    lines = b'\xef\xbb\xbf"12<|end|>"\r\n""\r\n\r\n"<x>"'
    assert tokenize("--jsonl", "--special-token", "<x>", stdin=lines) == (0, "[257, 0]\n[]\n[258]\n", "")
    _, out, _ = tokenize("--jsonl", "--no-parse-special", "--pre-tokenizer", "qwen2", '"12<|end|>"')
    assert out.count(",") + 1 == len("12<|end|>")


@pytest.mark.parametrize(
    ("stdin", "cause"), [(b'"a"\nb', "Line 2"), (b"[1]", "Line 1"), (b'"\xe9"', "UTF-8"), (b'"\\ud800"', "Unicode")]
)
def test_bad_input_is_one_line_of_error(tokenize, stdin, cause):
    status, _, err = tokenize("--jsonl", stdin=stdin)
    assert status == 1 and cause in err and err.count("\n") == 1


def test_a_file_needs_no_heavy_library(file):
    script = "import sys; from hub.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "tokenize", "-m", file, "12"]
    words = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "'12'" in words
    assert not words & {"torch", "transformers", "gradio", "huggingface_hub"}
