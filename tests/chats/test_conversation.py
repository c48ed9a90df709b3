import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.chats import Conversation
from hub.core.errors import InvalidRequest, ModelError
from hub.core.events import Prompted, ReasoningDelta, SeenMedia, TextDelta, ToolCalled, collect
from hub.core.messages import Message, ToolCall
from hub.media import picture
from tests.chats.examples import SETUP, answer, asked, noise, stream


def shown(chat):
    return [message.text for message in chat.messages]


def test_a_retry_and_an_edit_keep_the_earlier_versions_reachable():
    chat = asked("one")
    question, first = chat.path[0], answer(chat, "first")
    chat.add(Message.of("user", "two"))
    chat.rewind(first.id)
    second = answer(chat, "second")
    assert chat.children()[second.parent] == [first.id, second.id]
    chat.edit(question.id, Message.of("user", "uno"))
    assert shown(chat) == ["uno"]
    chat.show(question.id)
    assert shown(chat) == ["one", "second"]
    chat.show(first.id)
    assert shown(chat) == ["one", "first", "two"]


def test_undo_takes_back_the_last_question_with_its_answer():
    chat = asked("one")
    answer(chat, "first")
    undone = chat.add(Message.of("user", "two"))
    answer(chat, "second")
    assert chat.undo() == undone
    assert shown(chat) == ["one", "first"]
    third = chat.add(Message.of("user", "three"))
    assert chat.children()[third.parent] == [undone.id, third.id]
    assert Conversation().undo() is None


def test_discarding_leaves_no_branch():
    chat = asked("one")
    answer(chat, "first")
    chat.discard(chat.path[0].id)
    assert (chat.nodes, chat.current, chat.title) == ({}, None, "")
    with pytest.raises(InvalidRequest, match="not in this chat"):
        chat.show("unknown")


@given(
    st.lists(
        st.builds(TextDelta, st.text())
        | st.builds(ReasoningDelta, st.text())
        | st.builds(ToolCalled, st.builds(ToolCall))
    )
)
def test_an_answer_is_the_message_that_its_events_spell(events):
    assert answer(asked("hi"), *events).message == collect(events)


def test_a_stopped_answer_keeps_its_words_and_cancels_the_work():
    chat, work = asked("hi"), stream("a", "b")
    events = chat.answer(SETUP, work)
    next(events)
    assert chat.path[-1].answer.state == "streaming"
    events.close()
    assert (chat.path[-1].answer.state, shown(chat), list(work)) == ("stopped", ["hi", "a"], [])


@pytest.mark.parametrize(("error", "told"), [(ModelError("No model."), "No model."), (KeyError("/secret"), "The log")])
def test_a_failed_answer_says_why_and_is_not_shown_to_the_model(error, told):
    def failing():
        yield from ()
        raise error

    chat = asked("hi")
    with pytest.raises(type(error)):
        list(chat.answer(SETUP, failing()))
    assert chat.path[-1].answer.state == "failed"
    assert told in chat.path[-1].answer.error
    assert shown(chat) == ["hi"]


@pytest.mark.parametrize(
    ("part", "title"),
    [
        ("  What is\nthis? ", "What is this?"),
        ("word " * 30, " ".join(["word"] * 12) + "…"),
        ("字" * 100, "字" * 60 + "…"),
        (picture(noise(1), "cat.png"), "cat.png"),
    ],
)
def test_the_first_message_gives_the_title(part, title):
    assert asked(part).title == title


def test_undo_of_an_edit_shows_the_version_before_with_the_answer_that_was_chosen():
    chat = asked("one")
    (question,), liked = chat.path, answer(chat, "liked")
    chat.rewind(liked.id)
    answer(chat, "retried")
    chat.show(liked.id)
    edited = chat.edit(question.id, Message.of("user", "two"))
    assert chat.title == "two"
    assert chat.undo() == edited
    assert [message.text for message in chat.messages] == ["one", "liked"]
    chat.redo(edited.id)
    assert [message.text for message in chat.messages] == ["two"]


@given(st.lists(st.text("ab", max_size=6) | st.none(), max_size=8))
def test_each_answer_gives_back_its_whole_prompt_from_what_it_adds(prompts):
    chat, nodes = Conversation(), []
    for text in prompts:
        chat.add(Message.of("user", "?"))
        media = tuple(SeenMedia(letter, 1, (1, 1)) for letter in text or "")
        prompt = None if text is None else Prompted(text, len(text), media=media)
        nodes.append((answer(chat, *filter(None, [prompt]), "!"), prompt))
    assert [chat.prompt_of(node.id) for node, _ in nodes] == [prompt for _, prompt in nodes]
