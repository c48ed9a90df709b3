from contextlib import closing

import pytest

from hub.chats import Conversation, Setup
from hub.core.errors import ModelError
from hub.core.messages import Message
from hub.media import picture
from hub.service import OWNER
from hub.ui.comparison import Round, Side
from tests.chats.examples import noise
from tests.scripted import Gate, ScriptedBackend, scripted_service


@pytest.fixture
def models():
    return ScriptedBackend("acme/a"), ScriptedBackend("acme/b", vision=False)


@pytest.fixture
def ask(models, tmp_path):
    chats = {model.info.name: Conversation() for model in models}
    with closing(scripted_service(*models, data_dir=tmp_path)) as service:

        def new_turn(*parts):
            sides = [Side(chat, service.spec(name), Setup(model=name)) for name, chat in chats.items()]
            return Round(service, OWNER, Message.of("user", *parts), sides)

        yield new_turn


def outcomes(turn):
    list(turn.run(in_turn=False))
    return [side.node.answer.error or side.node.message.text for side in turn.sides]


def test_a_message_that_one_side_refuses_does_not_spoil_its_later_turns(ask):
    seen, refused = outcomes(ask(picture(noise(1), "cat.png"), "Look"))
    assert seen == "You said: Look [cat.png]"
    assert "cat.png" in refused
    assert outcomes(ask("Hi")) == ["You said: Hi"] * 2


def test_a_model_that_cannot_load_leaves_the_other_its_answer(models, ask):
    models[0].load_error = ModelError("It is gated.")
    turn = ask("Hi")
    assert outcomes(turn) == ["It is gated.", "You said: Hi"]
    assert (len(models[0].loads), turn.crowded) == (1, False)


def test_one_at_a_time_never_starts_the_second_after_a_stop(models, ask):
    models[0].say("Half", Gate())
    turn = ask("Hi")
    for _ in turn.run(in_turn=True):
        if turn.sides[0].spoke:
            turn.stop()
    assert [side.node.answer.state for side in turn.sides] == ["stopped", "stopped"]
    assert models[1].requests == []


def test_closing_the_page_cancels_both(models, ask):
    for model in models:
        model.say("Half", Gate())
    turn = ask("Hi")
    with closing(turn.run(in_turn=False)) as updates:
        while not all(side.spoke for side in turn.sides):
            next(updates)
    for model in models:
        model.wait_until_cancelled()
