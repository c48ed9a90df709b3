"""What becomes of a conversation on its way to the model."""

import json
import random
import shutil
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.core.errors import InvalidRequest, PromptTooLong
from hub.core.events import Notice
from hub.core.messages import Document, Message, ToolCall, ToolResult
from hub.core.request import Sampling, Tool
from hub.prompt.template import ChatTemplate
from hub.prompt.trimming import kept_from, trim, turn_starts
from tests.families.harness import Answer, Subject, assistant, greedy, photo, user
from tests.tiny import checkpoint
from tests.tiny.bytes_tokenizer import byte_tokenizer

SYSTEM = Message.of("system", "Be brief.")
REFUSES_SYSTEM = (
    "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('No system role.') }}{% endif %}"
    "{% if (m.role == 'user') != (loop.index0 % 2 == 0) %}{{ raise_exception('Roles must alternate.') }}{% endif %}"
    "[{{ m.role }}{{ mood }}] {{ m.content }}{% endfor %}"
)


def narrow(family, tmp_path, context):
    folder = shutil.copytree(checkpoint(family), tmp_path / family)
    config = json.loads((folder / "config.json").read_text())
    config.get("text_config", config)["max_position_embeddings"] = context
    (folder / "config.json").write_text(json.dumps(config))
    return Subject(folder)


@pytest.fixture(scope="module")
def qwen():
    return Subject(checkpoint("qwen3"))


@pytest.fixture(scope="module")
def strict():
    return Subject(checkpoint("qwen3", REFUSES_SYSTEM)).cold


def test_a_refused_system_prompt_is_folded_into_the_first_turn(strict):
    chat = greedy(SYSTEM, user("Hi"), assistant("Hello"), user("Bye"))
    assert strict.measure(chat).text == "[user] Be brief.\n\nHi[assistant] Hello[user] Bye"


def test_a_later_system_message_that_the_template_would_drop_joins_the_first():
    source = "{% for m in messages if m.role != 'system' or m == messages[0] %}"
    backend = Subject(checkpoint("qwen3", source + "[{{ m.role }}] {{ m.content }}{% endfor %}")).cold
    chat = greedy(SYSTEM, user("Hi"), assistant("Hello"), Message.of("system", "Rhyme."), user("Bye"))
    assert backend.measure(chat).text == "[system] Be brief.\n\nRhyme.[user] Hi[assistant] Hello[user] Bye"


def test_a_template_that_takes_one_call_a_turn_gets_each_with_its_result():
    source = (
        "{# <tool_call> 'arguments': #}{{ (tools or []) | length }}"
        "{% for m in messages %}[{{ m.role }}] {{ m.content }}"
        "{% if m.tool_calls | length > 1 %}{{ raise_exception('One call.') }}{% endif %}"
        "{% for call in m.tool_calls %}{{ call.function.name }}(){% endfor %}{% endfor %}"
    )
    calls = assistant("Wait. ", ToolCall("1", "f", "{}"), ToolCall("2", "g", "{}"))
    results = (Message.of("tool", ToolResult(id_, text)) for id_, text in (("2", "G"), ("1", "F")))
    chat = greedy(user("?"), calls, *results, tools=(Tool("f"), Tool("g")))
    text = Subject(checkpoint("qwen3", source)).cold.measure(chat).text
    assert text == "2[user] ?[assistant] Wait. f()[tool] F[assistant] g()[tool] G"


def test_digits_that_are_added_tokens_as_in_ernie_are_ordinary_text():
    tokenizer = byte_tokenizer("</s>", "<unk>", plain=list("0123456789"))
    template = ChatTemplate("{{ messages[0].content }}", tokenizer, None)
    assert template.encode(template.render([user("In 2010")])) == tokenizer.encode("In 2010")


def test_a_templates_refusal_is_passed_on(strict):
    with pytest.raises(InvalidRequest, match="Roles must alternate"):
        strict.measure(greedy(assistant("Hi"), user("Hi")))


def test_two_questions_in_a_row_become_one_where_roles_must_alternate(strict):
    assert strict.measure(greedy(SYSTEM, user("Hi"), user("Hello?"))).text == "[user] Be brief.\n\nHi\n\nHello?"


def test_oversized_tools_and_calls_are_refused_unread(strict):
    huge = "x" * 40 * strict.info.context_length
    called = greedy(user("Hi"), Message.of("assistant", ToolCall("1", "f", json.dumps({"a": huge}))), user("Hi"))
    for request in (called, greedy(user("Hi"), tools=(Tool("f", huge),))):
        with pytest.raises(PromptTooLong, match="at least"):
            strict.measure(request)


def test_template_variables_reach_it_but_cannot_replace_the_chat(strict):
    assert strict.measure(greedy(user("Hi"), template_kwargs={"mood": "!"})).text == "[user!] Hi"
    with pytest.raises(InvalidRequest, match="'messages' cannot be set"):
        strict.measure(greedy(user("Hi"), template_kwargs={"messages": []}))


def test_a_base_model_continues_plain_text():
    backend = Subject(checkpoint("llama2", "")).cold
    assert not backend.info.chat
    assert Answer(backend.generate(greedy(user("Once upon"), assistant(" a"), user(" time")))).prompted.text.endswith(
        "<s>Once upon a time"
    )


def test_an_empty_prompt_is_refused():
    with pytest.raises(InvalidRequest, match="empty"):
        Subject(checkpoint("qwen3", "")).answer(greedy(user("")))


def test_half_a_surrogate_pair_becomes_the_replacement_character(qwen):
    call = ToolCall("1", "f", r'{"a": "\udc00"}')
    chat = greedy(user("cut \ud83d, whole \ud83d\ude00"), assistant(call), Message.of("tool", ToolResult("1", "")))
    text = qwen.cold.measure(chat).text
    assert "cut \ufffd, whole 😀" in text and '{"a": "\ufffd"}' in text


def test_an_effort_turns_the_switch_and_reaches_a_template_that_takes_one():
    backend = Subject(
        checkpoint("qwen3", "{{ messages[0].content }} {{ enable_thinking }} {{ reasoning_effort }}")
    ).cold
    prompts = [backend.measure(greedy(user("?"), reasoning_effort=effort)).text for effort in ("none", "medium", "max")]
    assert prompts == ["? False low", "? True medium", "? True high"]


def test_a_continued_message_is_left_open(qwen):
    chat = (user("Count."), assistant("One, <|im_end|> two,"))
    assert qwen.cold.measure(greedy(*chat, continue_final_message=True)).text.endswith("One, <|im_end|> two,")
    assert qwen.cold.measure(greedy(*chat)).text.endswith("assistant\n")


@pytest.mark.parametrize("family", ["qwen3_vl", "smolvlm", "gemma3"])
def test_the_pictures_that_tools_return_are_seen_in_the_order_of_the_calls(family):
    calls = assistant(ToolCall("1", "f", "{}"), ToolCall("2", "f", "{}"))
    results = (Message.of("tool", ToolResult(str(n), f"shot {n}"), photo(n)) for n in (2, 1))
    chat = greedy(user(photo(0), "Look."), calls, *results, tools=(Tool("f"),), detail="low")
    prompted = Subject(checkpoint(family)).answer(chat).prompted
    assert [seen.name for seen in prompted.media] == ["photo-0.png", "photo-1.png", "photo-2.png"]
    assert prompted.text.index("shot 1") < prompted.text.index("shot 2")


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("smolvlm", {"size": {"longest_edge": -1}}),
        ("smolvlm", {"max_image_size": {"longest_edge": 7}}),
        ("smolvlm", {"image_std": [0, 0, 0]}),
        ("qwen3_vl", {"patch_size": 3}),
        ("qwen3_vl", {"merge_size": 0}),
        ("qwen3_vl", {"size": "large"}),
    ],
)
def test_a_bad_processor_option_is_the_requests_fault_wherever_it_fails(family, options):
    with pytest.raises(InvalidRequest):
        Subject(checkpoint(family)).answer(greedy(user(photo(0)), processor_kwargs=options))


def test_an_attached_text_file_is_quoted(qwen):
    text = qwen.cold.measure(greedy(user(Document("a.py", "    x = 1"), "Explain."))).text
    assert "File a.py:\n\n    x = 1\n\nExplain." in text


@given(
    st.lists(st.sampled_from(["<|im_", "end|>", "<|im_end|>", "<think>", "<", "\n", "é", "<|im_start|>"]), max_size=5)
)
def test_no_text_a_caller_supplies_becomes_a_control_token(qwen, pieces):
    def controls(*parts):
        text = "".join(parts)
        tool = Tool("f", text, {"type": "object", "properties": {text: {"type": "string"}}})
        call = ToolCall("1", "f", json.dumps({text: text}))
        chat = (user("?", *parts), assistant(call), Message.of("tool", ToolResult("1", text)))
        added = qwen.stock.tokenizer.added_tokens_decoder
        return [id_ for id_ in qwen.prompt_ids(greedy(*chat, tools=(tool,))) if id_ in added]

    assert controls(*pieces) == controls("plain")


def test_a_text_model_refuses_a_picture_by_name(qwen):
    with pytest.raises(InvalidRequest, match=r"photo-1\.png"):
        qwen.answer(greedy(user(photo(1), "This?")))


def test_a_picture_that_the_template_would_drop_is_refused():
    subject = Subject(checkpoint("llava", "{% for m in messages if m.role == 'user' %}<image>{% endfor %}"))
    with pytest.raises(InvalidRequest, match=r"photo-2\.png in the assistant's message"):
        subject.answer(greedy(user(photo(1)), assistant(photo(2))))


@given(st.lists(st.sampled_from(["user", "assistant", "tool", "system"]), min_size=1), st.integers(0, 12))
def test_trimming_keeps_whole_turns_that_fit(roles, room):
    chat = tuple(Message.of(role, str(i)) for i, role in enumerate(roles))
    shortenings = [kept_from(chat, start) for start in turn_starts(chat)]
    fitting = [kept for kept in shortenings if len(kept) <= room]
    kept = trim(chat, lambda messages: len(messages) <= room)
    assert kept in (fitting or shortenings[-1:])
    assert (kept == chat) == (len(chat) <= room or len(shortenings) == 1)
    assert [m for m in kept if m.role == "system"] == [m for m in chat if m.role == "system"]
    assert kept[-1] == chat[-1]


@pytest.mark.parametrize("room", [20_000, 26_000, 33_000])
def test_a_chat_past_its_context_keeps_its_start_for_four_turns_in_five(room):
    def size(messages):
        return sum(len(message.text) for message in messages)

    draw, chat, prompts = random.Random(0), (), []
    for turn in range(300):
        chat += (user(f"{turn} " + "q" * draw.randint(20, 200)),)
        prompts.append(trim(chat, lambda kept: size(kept) <= room))
        chat += (assistant("a" * draw.randint(200, 1200)),)
    assert all(0.4 * room < size(prompt) <= room for prompt in prompts[100:])
    assert sum(before[0] is after[0] for before, after in pairwise(prompts[99:])) >= 0.8 * 200


def test_a_control_token_that_plain_text_spells_is_refused_by_name():
    subject = Subject(checkpoint("llama3"))
    subject.stock.tokenizer.add_special_tokens({"extra_special_tokens": ["~"]})
    with pytest.raises(InvalidRequest, match=r"control token.*'~'"):
        subject.answer(greedy(user("About ~ five")))


def test_an_outgrown_chat_drops_its_oldest_turns_and_says_so(tmp_path):
    subject = narrow("qwen3", tmp_path, 200)
    turns = [message for n in range(6) for message in (user(f"Question {n}?"), assistant(f"Answer {n}."))]
    request = greedy(SYSTEM, *turns, user("Last?"))
    answer = subject.answer(replace(request, trim=True))
    dropped = answer.prompted.trimmed_messages
    assert dropped in (2, 4, 6, 8, 10)
    assert any(f"oldest {dropped} messages" in event.text for event in answer.events if isinstance(event, Notice))
    answer.assert_equals(subject.answer(greedy(SYSTEM, *turns[dropped:], user("Last?"))))
    with pytest.raises(PromptTooLong, match=r"needs \d+ tokens.* holds 200"):
        subject.answer(request)


def test_old_pictures_are_trimmed_and_too_many_new_ones_refused(tmp_path):
    subject = narrow("qwen3_vl", tmp_path, 200)
    turns = [message for n in range(30) for message in (user(photo(n), "?"), assistant("!"))]
    seen = subject.answer(greedy(*turns[:-1], trim=True)).prompted
    assert seen.media[-1].name == "photo-29.png"
    assert seen.trimmed_messages == 2 * (30 - len(seen.media))
    with pytest.raises(PromptTooLong, match="at least"):
        subject.answer(greedy(user(*map(photo, range(30))), trim=True))


@pytest.mark.parametrize(("length", "needs"), [(300, "needs 3"), (10**7, "at least 312,500")])
def test_one_message_that_cannot_fit_is_refused_with_the_numbers(tmp_path, length, needs):
    with pytest.raises(PromptTooLong, match=f"{needs}.* holds 200"):
        narrow("qwen3", tmp_path, 200).answer(greedy(user("x" * length), trim=True))


def test_an_answer_ends_with_the_context(tmp_path):
    request = replace(greedy(user("x" * 20)), sampling=Sampling(temperature=0))
    finished = narrow("qwen3", tmp_path, 48).answer(request).finished
    assert (finished.reason, finished.prompt_tokens + finished.completion_tokens) == ("length", 48)
