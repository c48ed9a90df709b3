from hub.chats import Conversation, Setup
from hub.core.errors import PromptTooLong
from hub.core.events import Finished, Progress, TextDelta
from hub.ui.following import follow
from hub.ui.views import _macro


def play(script):
    for step in script:
        if isinstance(step, Exception):
            raise step
        yield step


def updates(events, **options):
    chat = Conversation()
    following = follow(chat.answer(Setup(model="test"), events), **options)
    return [_macro("answer", chat.path[-1], progress, 2048) for progress in following]


def test_a_burst_of_tokens_is_a_few_updates_and_loses_nothing():
    shown = updates(play([*[TextDelta("a")] * 2000, Finished("stop", 1, 2000)]))
    assert ">a</p>" in shown[0]
    assert "a" * 2000 in shown[-1]
    assert len(shown) < 1000


def test_an_expected_failure_is_shown_beside_the_text_so_far():
    *_, last = updates(play([TextDelta("So far"), PromptTooLong("Too <long>.")]))
    assert "So far" in last
    assert "Too &lt;long&gt;." in last


def test_a_bug_is_logged_and_its_text_is_kept_from_the_page(caplog):
    *_, last = updates(play([KeyError("/home/secret")]))
    assert 'class="failure"' in last
    assert "/home/secret" not in last
    assert "/home/secret" in caplog.text


def test_stopping_closes_the_stream_after_one_more_event():
    steps = []

    def endless():
        try:
            while True:
                steps.append("step")
                yield Progress("media")
        finally:
            steps.append("closed")

    *_, last = updates(endless(), stopped=lambda: True)
    assert steps == ["step", "closed"]
    assert "Stopped" in last


def test_waiting_and_statistics_are_worded():
    shown = updates(play([Progress("queue", 3), Finished("stop", 90, 11, 0, 0.5, 2)]))
    assert "number 3 in line" in shown[0]
    assert "0.50 s to first token · 5.0 tokens/s · 101 of 2,048 tokens of context" in shown[-1]
