"""The gradio endpoints and the MCP tools, on real weights."""

import json
from pathlib import Path

import pytest

from tests.speaking import ENGLISH, word_error_rate

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parents[1]
SIGN = TESTS / "samples" / "clean.png"


def test_gradio_client(clients, server):
    got = clients.run("with_gradio_client.py", server, SIGN)
    assert got["listed"] == ["/chat", "/ocr", "/transcribe"]
    answer = got["streamed"][-1]
    assert "47" in answer
    assert all(answer.startswith(so_far) for so_far in got["streamed"])
    assert set(got["streamed"]) - {"", answer}
    assert "Ada" in got["remembered"]
    assert json.loads(got["structured"])["number"] in (12, 47)
    assert "GATE 47" in got["read"].upper()


def test_mcp(clients, server):
    got = clients.run("with_mcp.py", server, SIGN, TESTS / "spoken" / "01.opus")
    assert got["listed"] == ["chat", "ocr", "transcribe"]
    assert "47" in got["chat"]
    assert "GATE 47" in got["ocr"].upper()
    assert word_error_rate(got["transcribe"], ENGLISH[1]) < 0.2
    assert got["steps"]
    failed, reason = got["refusal"]
    assert failed
    assert "temperature must be between 0 and 2" in reason
