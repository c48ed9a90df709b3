from dataclasses import replace

import pytest

from hub.chats.published_store import PublishedStore
from hub.core.errors import Forbidden, InvalidRequest, TooLarge
from hub.core.settings import Login
from hub.service import OWNER, Caller, publications
from tests.judging import answered
from tests.scripted import ScriptedBackend
from tests.service.asking import OTHER_VISITOR, VISITOR


@pytest.fixture
def published(make_service):
    return make_service(ScriptedBackend()).chats.published


def test_a_link_stays_the_same_until_it_is_taken_back_and_outlasts_a_restart(published, make_service, tmp_path):
    chat = answered("Hi")
    token = published.publish(VISITOR, chat, "first words")
    assert published.publish(VISITOR, chat, "second words") == token
    assert make_service(ScriptedBackend()).chats.published.open(OTHER_VISITOR, token)[1] == "second words"
    published.take_back(VISITOR, token)
    with pytest.raises(InvalidRequest, match="taken back"):
        published.open(OTHER_VISITOR, token)
    assert b"words" not in (tmp_path / "published.sqlite").read_bytes()
    assert published.publish(VISITOR, chat, "third") != token


def test_only_its_author_and_the_owner_list_it_or_take_it_back(published):
    token = published.publish(VISITOR, answered("Hi"), "page")
    assert [len(published.latest(caller)) for caller in (VISITOR, OWNER, OTHER_VISITOR)] == [1, 1, 0]
    with pytest.raises(Forbidden):
        published.take_back(OTHER_VISITOR, token)
    published.take_back(OWNER, token)
    assert published.latest(VISITOR) == []


def test_only_an_anonymous_link_expires(published, tmp_path):
    published.publish(VISITOR, answered("Anonymous"), "page")
    published.publish(OWNER, answered("The owner's"), "page")
    (expiry,) = (publication.expires for publication in published.latest(VISITOR))
    for now, titles in ((expiry - 1, ["The owner's", "Anonymous"]), (expiry + 1, ["The owner's"])):
        store = PublishedStore(tmp_path / "published.sqlite", lambda now=now: now)
        assert [publication.title for publication in store.latest()] == titles


def test_a_page_past_the_limit_leaves_the_one_before(published, monkeypatch):
    monkeypatch.setattr(publications, "QUOTA", replace(publications.QUOTA, item_bytes=5))
    chat = answered("Hi")
    token = published.publish(VISITOR, chat, "short")
    with pytest.raises(TooLarge, match="shorter chat"):
        published.publish(VISITOR, chat, "too long")
    assert published.open(VISITOR, token)[1] == "short"
    assert published.publish(OWNER, chat, "the owner has no limit") != token


def test_publishing_takes_a_login_where_the_app_has_them_and_reading_only_a_password(make_service):
    ada, chat = Caller("user:ada", user="ada"), answered("Hi")
    signing_in = make_service(ScriptedBackend(), sign_in=True, space_id="acme/demo").chats.published
    with_passwords = make_service(ScriptedBackend(), auth=(Login("ada", "secret"),)).chats.published
    for published in (signing_in, with_passwords):
        with pytest.raises(Forbidden, match=r"Sign in|log in"):
            published.publish(VISITOR, chat, "page")
    token = signing_in.publish(ada, chat, "page")
    assert signing_in.open(VISITOR, token)[1] == with_passwords.open(ada, token)[1] == "page"
    with pytest.raises(Forbidden, match="log in"):
        with_passwords.open(VISITOR, token)
