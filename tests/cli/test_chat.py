"""`lenshub chat`, and how any command ends."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from hub.cli import main
from hub.core.errors import PromptTooLong
from hub.core.events import Notice, Progress, ReasoningDelta
from hub.core.messages import Document, Message
from tests.real_models import TEXT_MODEL
from tests.scripted import ScriptedBackend, scripted_opener

SAMPLES = Path(__file__).parents[1] / "samples"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def backend(monkeypatch):
    backend = ScriptedBackend()
    monkeypatch.setattr("hub.backends.registry.open_backend", scripted_opener(backend))
    return backend


def chat(*arguments):
    return main(["chat", "-m", "test/scripted", *map(str, arguments)])


@pytest.mark.slow
def test_the_real_model_answers_and_remembers(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("What is my name?\n"))
    flags = ["-m", TEXT_MODEL, "-cnv", "-n", "8", "--temperature", "0", "--no-fused", "--dtype", "float32"]
    assert main(["chat", *flags, "My name is Bo."]) == 0
    out, err = capsys.readouterr()
    assert "Bo" in out.splitlines()[-1]
    assert "cached" in err.splitlines()[-1]


def test_only_the_answer_goes_to_stdout(backend, capsys):
    backend.say(Progress("prompt", 1, 2), Notice("Trimmed."), ReasoningDelta("Hmm"), "  Two", " words")
    assert chat("Say", "something") == 0
    out, err = capsys.readouterr()
    assert out == "  Two words\n"
    assert err.splitlines()[1:3] == ["Hmm", "Trimmed."]
    assert "first token 0.25 s, answer 2 tokens at 50.0 tokens/s" in err
    assert backend.closings == 1


def test_flags_reach_the_request(backend):
    files = ["--file", SAMPLES / "clean.png", "--file", SAMPLES / "clean.mp4", "--frames", 2, "--detail", "low"]
    chat(*files, "-n", 5, "--temperature", 0, "--stop", "x", "--system", "Be brief.", "--quant", "8bit", "Hi")
    (request,) = backend.requests
    assert [(message.role, message.text) for message in request.messages] == [("system", "Be brief."), ("user", "Hi")]
    assert [part.name for part in request.media] == ["clean.png", "clean.mp4"]
    assert (len(request.media[1].frames), request.detail, request.trim) == (2, "low", True)
    assert (request.sampling.max_tokens, request.sampling.temperature, request.sampling.stop) == (5, 0, ("x",))
    assert backend.loads[0].quant == "8bit"


def test_standard_input_is_attached_when_asked_for(backend, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"one\r\ntwo\r\n")))
    assert chat("--file", "-", "Count") == 0
    assert backend.requests[0].messages == (Message.of("user", Document("stdin", "one\ntwo\n"), "Count"),)


def test_redirected_text_is_utf8_whatever_the_system_prefers(backend, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("你好\n".encode("utf-8-sig")), "cp1252"))
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    assert chat() == 0
    assert written.getvalue().decode().strip() == "You said: 你好"


def test_a_conversation_keeps_its_turns_and_outlives_a_refusal(backend, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("one\n\ntoo long\ntwo\nexit\nnever\n"))
    backend.say("First"), backend.say(PromptTooLong("It is too long."))
    assert chat("--file", SAMPLES / "clean.png") == 1
    out, err = capsys.readouterr()
    assert out == "First\nYou said: two\n"
    assert "lenshub: It is too long.\n" in err
    turns = [(message.text, len(message.media)) for message in backend.requests[-1].messages]
    assert turns == [("one", 1), ("First", 0), ("two", 0)]


def test_ctrl_c_stops_an_answer_in_a_conversation_and_ends_a_single_one(backend, monkeypatch, capsys):
    backend.say("So far", KeyboardInterrupt())
    assert chat("one") == 130
    monkeypatch.setattr("sys.stdin", io.StringIO("two\n"))
    backend.say("So far", KeyboardInterrupt())
    assert chat("-cnv", "one") == 0
    assert [message.text for message in backend.requests[-1].messages] == ["one", "So far", "two"]


@pytest.mark.parametrize(("failure", "kept"), [(KeyboardInterrupt(), True), (PromptTooLong("Too long."), False)])
def test_the_files_of_an_unanswered_message_stay_or_are_said_to_go(backend, monkeypatch, capsys, failure, kept):
    monkeypatch.setattr("sys.stdin", io.StringIO("one\ntwo\n"))
    backend.say(Progress("media"), failure)
    chat("--file", SAMPLES / "clean.png")
    out, err = capsys.readouterr()
    assert (out == "You said: two [clean.png]\n") == kept
    assert ("left out, with clean.png" in err) != kept


def test_stray_bytes_in_an_argument_become_text(backend):
    stray = os.fsdecode(b"caf\xe9") if os.name == "posix" else "caf\ufffd"
    chat("--system", stray, "--stop", stray, stray)
    (request,) = backend.requests
    assert [*(message.text for message in request.messages), *request.sampling.stop] == ["caf\ufffd"] * 3


@pytest.mark.parametrize(("screen", "shown"), [(Terminal, "a]0;title[2J\tb\n"), (io.StringIO, None)])
def test_a_terminal_gets_no_escapes_and_a_pipe_gets_the_text_itself(backend, monkeypatch, screen, shown):
    written = "a\x1b]0;title\x07\x1b[2J\x9b\r\tb"
    monkeypatch.setattr("sys.stdout", screen())
    backend.say(written)
    chat("Hi")
    assert sys.stdout.getvalue() == (shown or f"{written}\n")


def test_progress_on_a_terminal_is_wiped_before_the_answer(backend, monkeypatch):
    monkeypatch.setattr("sys.stderr", Terminal())
    backend.say(Progress("download", 500_000, 2_000_000), Progress("media", 1, 4), "Done")
    chat("Hi")
    *_, download, media, wiped, _ = sys.stderr.getvalue().split("\r")
    assert (download, media.strip(), wiped.strip()) == ("Downloading 500 kB of 2.0 MB (25%)", "Reading media 1/4", "")


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (["--file", "nowhere.png"], "nowhere.png cannot be opened"),
        (["--file", SAMPLES], "is a folder"),
        (["--file", "-", "-cnv"], "a conversation needs"),
        (["--top-p", 2], "top_p"),
        (["--pages", "x"], "page range"),
    ],
)
def test_a_mistake_is_one_line_before_any_load(backend, capsys, flags, told):
    assert chat(*flags, "Hi") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert told in line
    assert backend.loads == []


def test_a_closed_pipe_ends_quietly_and_unread_input_is_mentioned():
    program = """
import sys, hub.backends.registry, hub.cli, tests.scripted as scripted
hub.backends.registry.open_backend = scripted.scripted_opener(scripted.ScriptedBackend())
sys.exit(hub.cli.main(["chat", "-m", "test/scripted", "Hi"]))
"""
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run(
        [sys.executable, "-c", program], cwd=SAMPLES.parents[1], input=b"Unread", stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (ended.returncode, b"Error" in ended.stderr) == (141, False)
    assert b"add --file -" in ended.stderr
