import re

import pytest

from hub.service import OWNER
from hub.ui.chat import ratings, saved
from hub.ui.chat.messaging import retry, send
from tests.service.asking import VISITOR


@pytest.fixture
def visitor(open_desk, model):
    desk = open_desk(model, caller=VISITOR, feedback=True)
    desk.do(send, text="Hello")
    return desk


def pressed(desk):
    """The label and the target of each rating that is given."""
    return re.findall(r'title="(\w+) answer"[^>]* data-target="(\w+)" aria-pressed="true"', desk.shown["transcript"])


def test_without_feedback_the_page_offers_none(desk):
    desk.do(send, text="Hello")
    assert "Good answer" not in desk.shown["transcript"]
    assert "What is kept" not in desk.shown["status"]


def test_a_rating_belongs_to_its_version_and_a_second_press_takes_it_back(visitor):
    assert "A rating sends this chat" in visitor.shown["status"]
    visitor.do(ratings.rate, target=f"{visitor.last.id}.bad")
    ((label, entry_id),) = pressed(visitor)
    assert label == "Bad"
    visitor.do(retry, target=visitor.last.id)
    assert pressed(visitor) == []
    visitor.do(ratings.retract, target=entry_id)
    assert visitor.session.service.feedback.everyones(OWNER) == []


def test_a_comment_that_is_refused_comes_back_in_its_form(visitor):
    visitor.do(ratings.rate, target=f"{visitor.last.id}.good")
    long = "</textarea>" + "x" * 10_000
    form = visitor.do(ratings.comment, target=visitor.last.id, values={"comment": long})["dialog"]
    assert "&lt;/textarea&gt;" + "x" * 10_000 in form
    assert "Shorten it" in form
    assert visitor.do(ratings.comment, target=visitor.last.id, values={"comment": "Neat"}) == {"dialog": ""}
    assert "Neat" in visitor.do(ratings.open_comment, target=visitor.last.id)["dialog"]


def test_a_rating_can_be_taken_back_after_its_chat_is_gone(visitor):
    visitor.do(ratings.rate, target=f"{visitor.last.id}.good")
    visitor.do(saved.delete, target=visitor.session.chat.id)
    (entry_id,) = re.findall(r'data-target="(\w+)"', visitor.do(ratings.open_kept)["dialog"])
    assert "Hello" not in visitor.do(ratings.retract, target=entry_id, values={"listed": ""})["dialog"]


def test_a_damaged_store_does_not_hide_the_chat(visitor, tmp_path):
    (tmp_path / "feedback.sqlite").write_text("not a database" * 20)
    visitor.do(send, text="Again")
    assert "You said: Again" in visitor.shown["transcript"]
    visitor.do(ratings.rate, target=f"{visitor.last.id}.good")
    assert "Tell the owner" in visitor.shown["problem"]
