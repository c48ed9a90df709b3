import subprocess
import sys
from pathlib import Path

import pytest

from hub.chats import Setup
from hub.chats.archive import to_json
from hub.core.errors import InvalidRequest, ModelError, StorageError, TooLarge
from hub.core.events import Notice
from hub.core.settings import Settings, VisitorLimits
from hub.service import OWNER, Caller
from hub.service.chats import Chats
from hub.service.limits import Limits
from tests.chats.examples import SETUP, asked, contents, full_chat, noise, stream
from tests.scripted import ScriptedBackend

ANN = Caller("user:ann", user="ann")
STRANGER = Caller("browser:1")

ANSWER_FOR_EVER = """
import itertools, sys
from pathlib import Path
from hub.media import picture
from hub.service import OWNER
from hub.service.chats import Chats
from hub.service.limits import Limits
from hub.core.settings import Settings, VisitorLimits
from tests.chats.examples import SETUP, TextDelta, asked, noise

chat, events = asked(picture(noise(1), "cat.png"), "Count."), (TextDelta(f"{n} ") for n in itertools.count())
for event in Chats(Settings(data_dir=Path(sys.argv[1])), Limits(VisitorLimits())).record(OWNER, chat, SETUP, events):
    print(event.text, flush=True)
    input()
"""


@pytest.fixture
def start(tmp_path):
    """Each call is a fresh start of the app on the same data."""
    return lambda **limits: Chats(Settings(data_dir=tmp_path / "data"), Limits(VisitorLimits(**limits)))


def talk(chats, caller, question):
    chat = asked(question)
    list(chats.record(caller, chat, SETUP, stream("Hello.")))
    return chat


def titles(chats, caller):
    return [summary.title for summary in chats.search(caller)]


def test_each_caller_has_their_own_and_only_anonymous_ones_are_forgotten(start, tmp_path):
    chats = start()
    talk(chats, STRANGER, "stranger's")
    assert not (tmp_path / "data").exists()
    own, anns = talk(chats, OWNER, "owner's"), talk(chats, ANN, "ann's")
    callers = (OWNER, ANN, STRANGER, Caller("browser:2"))
    assert [titles(chats, caller) for caller in callers] == [["owner's"], ["ann's"], ["stranger's"], []]
    for caller, chat in ((OWNER, anns), (ANN, own), (STRANGER, own)):
        with pytest.raises(InvalidRequest, match="no longer here"):
            chats.rename(caller, chat.id, "taken")
        chats.delete(caller, chat.id)
    assert [titles(start(), caller) for caller in callers] == [["owner's"], ["ann's"], [], []]
    assert titles(start(), Caller("browser:3", owner=True)) == ["owner's"]


def test_a_killed_process_keeps_the_question_and_what_was_saved_of_the_answer(start, tmp_path):
    command = [sys.executable, "-c", ANSWER_FOR_EVER, tmp_path / "data"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as process:
        try:
            saved = []
            while len(saved) < 2:  # The first word is saved at once, and more only as time passes.
                assert process.stdout.readline()
                saved = [word for found in start().search(OWNER) for word in words(start().open(OWNER, found.id))]
                process.stdin.write("\n")
        finally:
            process.kill()
    (summary,) = start().search(OWNER)
    chat = start().open(OWNER, summary.id)
    question, reply = chat.path
    assert (question.message.text, question.message.media[0].pixels.tobytes()) == ("Count.", noise(1).tobytes())
    assert (reply.answer.state, reply.answer.setup) == ("stopped", SETUP)
    assert words(chat) == list(map(str, range(max(len(saved), len(words(chat))))))


def words(chat):
    return chat.path[-1].message.text.split()


def test_a_closed_page_and_a_failure_both_keep_every_word(start):
    def failing():
        yield from stream("a ", "b")
        raise ModelError("The server left.")

    chats, closed, failed = start(), asked("closed"), asked("failed")
    events = chats.record(OWNER, closed, SETUP, stream("a ", "b", "c"))
    next(events), next(events)
    events.close()
    with pytest.raises(ModelError):
        list(chats.record(OWNER, failed, SETUP, failing()))
    replies = [start().open(OWNER, chat.id).path[-1] for chat in (closed, failed)]
    assert [(reply.message.text, reply.answer.error) for reply in replies] == [("a b", ""), ("a b", "The server left.")]


@pytest.mark.parametrize("caller", [OWNER, ANN])
def test_a_file_that_is_no_database_costs_a_notice_and_not_the_answer(start, tmp_path, caller):
    file = tmp_path / "data" / "chats.sqlite"
    file.parent.mkdir()
    file.write_text("somebody's notes" * 100)
    chats, chat = start(), asked("hi")
    events = list(chats.record(caller, chat, SETUP, stream("a ", "b")))
    (notice,) = (event.text for event in events if isinstance(event, Notice))
    assert "could not be saved" in notice
    assert (str(file) in notice) == caller.owner
    with pytest.raises(StorageError, match="cannot be read") as unlisted:
        chats.search(caller)
    assert (str(file) in str(unlisted.value)) == caller.owner
    assert (words(chat), file.read_text()) == (["a", "b"], "somebody's notes" * 100)


def test_renaming(start):
    chat = talk(start(), OWNER, "old")
    start().rename(OWNER, chat.id, "  new\nname ")
    with pytest.raises(InvalidRequest, match="1 to 200"):
        start().rename(OWNER, chat.id, " ")
    assert titles(start(), OWNER) == ["new name"]


def test_an_import_is_saved_within_the_callers_limits(start, tmp_path):
    file, chat = tmp_path / "trip.json", full_chat()
    file.write_text(to_json(chat), encoding="utf-8")
    chats = start(upload_bytes=100)
    assert contents(start().open(OWNER, chats.import_json(OWNER, file).id)) == contents(chat)
    with pytest.raises(TooLarge, match=r"trip\.json is larger than 100 B"):
        chats.import_json(STRANGER, file)


def test_one_call_answers_a_chat_and_saves_it(make_service, tmp_path):
    service, chat = make_service(ScriptedBackend()), asked("hi")
    list(service.chat(OWNER, chat, Setup(model="test/scripted")))
    assert (words(chat), chat.path[-1].answer.prompted is not None) == (["You", "said:", "hi"], True)
    reopened = Chats(service.settings, service.limits)
    assert [words(reopened.open(OWNER, found.id)) for found in reopened.search(OWNER)] == [words(chat)]
