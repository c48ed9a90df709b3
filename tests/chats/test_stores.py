import sqlite3
import stat
import sys
from contextlib import closing
from pathlib import Path

import pytest

from hub.chats.memory_store import IDLE_SECONDS, MemoryChatStore
from hub.chats.sqlite_store import SqliteChatStore
from hub.core.errors import StorageError
from hub.core.events import Prompted
from hub.core.messages import Message
from hub.media import picture
from tests.chats.examples import SETUP, answer, asked, contents, full_chat, noise, stream


@pytest.fixture
def file(tmp_path):
    return tmp_path / "data" / "chats.sqlite"


@pytest.fixture(params=["disk", "memory"])
def store(request, file):
    return SqliteChatStore(file) if request.param == "disk" else MemoryChatStore()


def titles(store, user, query=""):
    return [summary.title for summary in store.search(user, query)]


def run_sql(file, statement):
    with closing(sqlite3.connect(file)) as database, database:
        return database.execute(statement).fetchall()


def test_one_user_cannot_see_or_touch_the_chats_of_another(store):
    chat = asked("mine")
    store.save("ann", chat)
    store.delete("bob", chat.id)
    assert (store.open("bob", chat.id), store.search("bob")) == (None, [])
    assert store.open("ann", chat.id) is chat


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("", ["100% sure", "Weather in 東京?"]),
        ("東京", ["Weather in 東京?"]),
        ("RAINS strasse", ["Weather in 東京?"]),
        ("no idea", ["Weather in 東京?"]),
        ("rains sure", []),
        ("%", ["100% sure"]),
        ("' OR 1=1 --", []),
    ],
)
def test_search_finds_every_word_in_any_branch_latest_first(store, query, found):
    older, newer = full_chat(), asked("100% sure")
    newer.updated = older.updated + 1
    for chat in (newer, older):
        store.save("ann", chat)
    assert titles(store, "ann", query) == found


def test_a_deleted_chat_is_not_brought_back_by_its_last_answer(store):
    chat = asked("doomed")
    events = chat.answer(SETUP, stream("early", "late"))
    next(events)
    store.save("ann", chat)
    store.delete("ann", chat.id)
    list(events)
    store.save("ann", chat)
    assert (store.search("ann"), store.open("ann", chat.id)) == ([], None)


def test_an_emptied_chat_leaves_the_list_until_it_is_used_again(store):
    chat = asked("refused")
    store.save("ann", chat)
    chat.discard(chat.current)
    store.save("ann", chat)
    assert store.search("ann") == []
    chat.add(Message.of("user", "again"))
    store.save("ann", chat)
    assert titles(store, "ann") == ["again"]


def test_a_chat_comes_back_whole_and_goes_on(file):
    chat = full_chat()
    SqliteChatStore(file).save("ann", chat)
    store = SqliteChatStore(file)
    reopened = store.open("ann", chat.id)
    assert contents(reopened) == contents(chat)
    reopened.add(Message.of("user", picture(noise(1), "again.png")))
    store.save("ann", reopened)
    assert contents(SqliteChatStore(file).open("ann", chat.id)) == contents(reopened)
    assert run_sql(file, "SELECT count(*) FROM pictures") == [(4,)]


@pytest.mark.parametrize("whole_chat", [True, False])
def test_nothing_of_what_was_deleted_stays_in_the_folder(file, whole_chat):
    store, chat = SqliteChatStore(file), asked("hello")
    node = chat.add(Message.of("user", picture(noise(1, (200, 200)), "cat.png"), "my password"))
    store.save("ann", chat)
    assert b"PNG" in file.read_bytes()
    if whole_chat:
        store.delete("ann", chat.id)
    else:
        chat.discard(node.id)
        store.save("ann", chat)
    left = b"".join(path.read_bytes() for path in file.parent.iterdir())
    assert b"PNG" not in left
    assert b"my password" not in left


def test_the_file_appears_with_the_first_chat_and_is_private(file):
    store = SqliteChatStore(file)
    assert (store.search("ann"), store.open("ann", "none"), file.exists()) == ([], None, False)
    store.save("ann", asked("hi"))
    assert sys.platform == "win32" or stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_file_of_format_1_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "chats.sqlite")) as database:
        database.executescript(Path(__file__).with_name("format-1.sql").read_text(encoding="utf-8"))
    store = SqliteChatStore(tmp_path / "chats.sqlite")
    (summary,) = store.search("ann")
    chat, expected = store.open("ann", summary.id), full_chat()
    assert (chat.messages, chat.setup, len(chat.nodes)) == (expected.messages, expected.setup, 5)
    assert chat.path[1].answer.tokens == expected.path[1].answer.tokens
    assert chat.prompt_of(chat.path[1].id) == expected.prompt_of(expected.path[1].id) is not None

    chat.add(Message.of("user", "And tomorrow?"))
    later = answer(chat, prompt := Prompted("<user>... and more", 9), "Sun.")
    store.save("ann", chat)
    reopened = SqliteChatStore(tmp_path / "chats.sqlite").open("ann", summary.id)
    assert (contents(reopened), reopened.prompt_of(later.id)) == (contents(chat), prompt)


def test_a_file_of_a_newer_format_is_left_alone(file):
    SqliteChatStore(file).save("ann", asked("hi"))
    run_sql(file, "PRAGMA user_version = 4")
    before = file.read_bytes()
    with pytest.raises(StorageError, match="newer lenshub"):
        SqliteChatStore(file).save("ann", asked("more"))
    assert file.read_bytes() == before


def test_a_damaged_chat_is_named_and_can_be_deleted(file):
    chat, store = full_chat(), SqliteChatStore(file)
    SqliteChatStore(file).save("ann", chat)
    run_sql(file, "UPDATE pictures SET png = x'00'")
    with pytest.raises(StorageError, match="damaged"):
        store.open("ann", chat.id)
    store.delete("ann", chat.id)
    assert store.search("ann") == []


def test_a_visit_ends_after_an_idle_hour():
    now = [0.0]
    visits = MemoryChatStore(clock=lambda: now[0])
    for user in ("stays", "leaves"):
        visits.save(user, asked(user))
    for _ in range(2):
        now[0] += IDLE_SECONDS * 0.6
        assert titles(visits, "stays") == ["stays"]
    assert visits.search("leaves") == []


def test_a_visitor_who_fills_the_memory_loses_only_their_own_oldest_chats():
    visits = MemoryChatStore(max_bytes=400_000)
    visits.save("modest", asked("hi"))
    for number in range(5):
        visits.save("greedy", asked(picture(noise(number, (200, 200)), "big.png"), str(number)))
    assert (titles(visits, "modest"), sorted(titles(visits, "greedy"))) == (["hi"], ["3", "4"])
