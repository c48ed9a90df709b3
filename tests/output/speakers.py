"""What is promised of every family's reasoning and calls, for any chat template of that family."""

import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace

import pytest
import torch

from hub.core.events import Notice, Token, collect
from hub.core.messages import Message, Reasoning, Text, ToolCall, ToolResult
from hub.core.options import LoadOptions
from hub.core.request import Request, Sampling, Tool
from hub.engine.sampling import Samplers
from hub.models.families import Family
from hub.models.generation import end_ids
from hub.models.inputs.base import InputProcessor
from hub.output import AnswerStream
from hub.output.channels import reply_parser
from hub.output.dialects import REASONING_PARSERS, TOOL_PARSERS
from hub.prompt.keys import shared_length
from hub.prompt.template import ChatTemplate
from tests.tiny.bytes_tokenizer import byte_tokenizer

ARGUMENTS = {
    "text": "  two\nlines: {é}, 1",
    "count": 3,
    "exact": True,
    "place": {"tags": ["a", "b"], "zoom": -1.5, "near": None},
    "zip": "01234",
}
_TYPES = {"text": "string", "count": "integer", "exact": "boolean", "place": "object", "zip": "string"}
NOTE = Tool(
    "take_note", "Notes it.", {"type": "object", "properties": {key: {"type": kind} for key, kind in _TYPES.items()}}
)
NOW = Tool("now", "Tells the time.")
SCHEMA = {
    "type": "object",
    "properties": {"unit": {"enum": ["m", "12"]}, "size": {"enum": [1, 2]}, "on": {"type": "boolean"}},
    "required": ["unit", "size", "on"],
}
MEASURE = Tool("measure", parameters=SCHEMA, strict=True)
CALLS = (ToolCall("call_4f1c0d9e7a", NOTE.name, json.dumps(ARGUMENTS)), ToolCall("2", NOW.name, "{}"))
QUESTION = Message.of("user", "Well?")
THOUGHT = Reasoning("The user wants 2+2.")

_CONTROL = re.compile(
    r'<\|[\w"]+\|?>|<\w+\|>|<｜[^｜]+｜>|\[/?[A-Z_]{4,}\]|</?(?:think|tool_call|arg_key|arg_value|tool_response)>'
)
_TURN_ENDS = {"<turn|>", "<|return|>", "<|user|>", "<|im_end|>", "<｜end▁of▁sentence｜>", "<|end_of_text|>"}


@dataclass
class Speaker:
    """A chat template, with a tokenizer of bytes in which each of its family's markers is a special token.

    `reasoning` and `tools` name the parsers that it needs. It has a `switch` for thinking, writes several calls in
    a turn if `parallel`, and `recalls` the reasoning before a call that is under way.
    """

    source: str
    reasoning: str | None
    tools: str
    switch: bool = False
    parallel: bool = True
    recalls: bool = True

    @cached_property
    def tokenizer(self):
        form = TOOL_PARSERS[self.tools]
        tokens = _CONTROL.findall(" ".join([self.source, *form.markers, *form.end_tokens, "<think>"]))
        return byte_tokenizer("</s>", "<pad>", sorted(set(tokens)), bos="<s>")

    @cached_property
    def dialect(self):
        return Family().dialect(self.source, self.tokenizer, LoadOptions())

    @cached_property
    def template(self):
        return ChatTemplate(self.source, self.tokenizer, None)

    @cached_property
    def ends(self):
        declared = [id_ for name, id_ in self.tokenizer.get_added_vocab().items() if name in _TURN_ENDS]
        return end_ids(self.tokenizer, self.dialect, declared)

    @cached_property
    def samplers(self):
        return Samplers(self.tokenizer, len(self.tokenizer), self.ends, self.dialect)

    def render(self, *messages, ask=True, template=None, **options):
        request = Request(messages, **{"tools": (NOTE, NOW), "thinking": True, **options})
        return (template or self.template).render_for(request, messages, self.dialect, ask=ask)

    def written(self, *parts):
        """The ids of the assistant's turn as the template writes it after the prompt, up to an end token.

        Templates leave reasoning out of most turns, and there it is put where the prompt has room for it.
        """
        prompt, whole = self.render(QUESTION), self.render(QUESTION, Message.of("assistant", *parts), ask=False)
        prompt_ids, ids = self.template.encode(prompt), self.template.encode(whole)
        text = self.tokenizer.decode(ids[shared_length(prompt_ids, ids) :])
        if THOUGHT in parts and THOUGHT.text not in text:
            form = self.dialect.reasoning
            opening = "" if form.is_open_in(prompt) else form.opening + "\n"
            text = opening + THOUGHT.text + form.closing + text.rpartition(form.closing)[2]
        ids = self.tokenizer.encode(text)
        return ids[: next((index + 1 for index, id_ in enumerate(ids) if id_ in self.ends), None)]

    def stream(self, tools=(NOTE, NOW)):
        prompt = self.render(QUESTION, tools=tools)
        return AnswerStream(self.tokenizer, self.dialect, prompt_text=prompt, tools=tools, end_ids=self.ends)

    def read(self, ids):
        stream = self.stream()
        events = [event for id_ in ids for event in stream.push(Token(id_))] + stream.finish()
        assert [token.id for event in events for token in event.tokens] == ids
        return collect(events).parts

    def sample(self, wish=(), *, otherwise=None, gives_up=False, limit=600, seed=0, **options):
        """The answer of a model that writes `wish` where it may, and `otherwise` a token or anything at all.

        One that `gives_up` wishes only to end, once it has been overruled.
        """
        request, wish = Request((QUESTION,), **options), list(wish)
        stream, prompt = self.stream(request.tools), self.template.encode(self.render(QUESTION, tools=request.tools))
        sampler = self.samplers.start(request, Sampling(temperature=0, max_tokens=limit), prompt, stream.thinking)
        random, events = torch.Generator().manual_seed(seed), []
        for _ in range(limit):
            logits = torch.randn(len(self.tokenizer), generator=random)
            logits[self.tokenizer.encode(otherwise or "")] = 50
            logits[wish[:1]] = 100
            token = sampler.choose(logits)
            wish = wish[1:] if wish[:1] == [token.id] else [min(self.ends)] if gives_up else wish
            events += stream.push(token)
            if token.id in self.ends:
                break
        events += stream.finish()
        assert not any(isinstance(event, Notice) for event in events)
        return collect(events)

    @property
    def thought(self):
        return (THOUGHT,) if self.reasoning else ()

    def start_of_thought(self):
        form = self.dialect.reasoning
        return self.tokenizer.encode("" if form.is_open_in(self.render(QUESTION)) else form.opening)


def comparable(parts):
    return [(part.name, json.loads(part.arguments)) if isinstance(part, ToolCall) else part for part in parts]


def assert_follows_schema(text):
    value = json.loads(text)
    assert value.keys() == {"unit", "size", "on"}
    assert value["unit"] in ("m", "12") and value["size"] in (1, 2) and isinstance(value["on"], bool)


class DialectPromises:
    """A subclass has the fixture `speaker`."""

    def test_its_parsers_and_switch_are_told_from_the_template(self, speaker):
        dialect = speaker.dialect
        assert dialect.reasoning is REASONING_PARSERS.get(speaker.reasoning)
        assert (dialect.tools, dialect.thinking_switch) == (TOOL_PARSERS[speaker.tools], speaker.switch)
        on, off = (speaker.render(QUESTION, thinking=switch) for switch in (True, False))
        assert dialect.may_reason_after(on) == bool(speaker.reasoning)
        assert dialect.may_reason_after(off) == (bool(speaker.reasoning) and not speaker.switch)

    def test_an_answer_is_read_back(self, speaker):
        parts = (*speaker.thought, Text("It is 4.\n\nSurely."))
        assert speaker.read(speaker.written(*parts)) == parts

    def test_calls_are_read_back_however_they_are_cut(self, speaker):
        parts = (*speaker.thought, *CALLS[: 1 + speaker.parallel])
        ids = speaker.written(*parts)
        assert comparable(speaker.read(ids)) == comparable(parts)
        text = speaker.tokenizer.decode([id_ for id_ in ids if id_ not in speaker.ends])
        for size in (1, 2, 3, 7, 31, len(text)):
            parser = reply_parser(speaker.dialect, prompt_text=speaker.render(QUESTION), tools=(NOTE, NOW))
            events = [event for at in range(0, len(text), size) for event in parser.feed(text[at : at + size])]
            assert comparable(collect(events + parser.finish()).parts) == comparable(parts)

    @pytest.mark.parametrize("vision", [False, True])
    def test_a_whole_exchange_goes_back_in(self, speaker, vision):
        """A vision model's template is given lists of parts, wherever it takes them."""
        inputs = InputProcessor(SimpleNamespace(all_special_multimodal_tokens=(), image_processor=None))
        template = ChatTemplate(speaker.source, speaker.tokenizer, inputs) if vision else None
        results = [Message.of("tool", ToolResult(call.id, f"{call.name} is done")) for call in reversed(CALLS)]
        chat = [Message.of("system", "Be brief."), QUESTION, Message.of("assistant", THOUGHT, "One moment.", *CALLS)]
        under_way = speaker.render(*chat, *results, template=template)
        assert (THOUGHT.text in under_way) == speaker.recalls
        for later in ([], [Message.of("assistant", "Both done.")]):
            text = speaker.render(*chat, *results, *later, Message.of("user", "Thanks."), template=template)
            said = ["Be brief.", "Well?", "01234", "take_note is done", "now is done", *(m.text for m in later)]
            assert re.search(".*".join([*said, "Thanks."]), text, re.DOTALL)
            assert text.count("One moment.") == text.count(NOTE.description) == 1
            assert not re.search(r"""['"]type['"]: ['"]text""", text)

    def test_only_its_own_markers_become_control_tokens(self, speaker):
        def controls(text):
            call = replace(CALLS[0], arguments=json.dumps({"text": text}))
            turn = Message.of("assistant", Reasoning(text), text, call)
            ids = speaker.template.encode(speaker.render(QUESTION, turn, Message.of("tool", ToolResult(call.id, text))))
            return [str(added[id_]) for id_ in ids if id_ in added]

        added = speaker.tokenizer.added_tokens_decoder
        assert controls(" ".join(speaker.dialect.call_format.markers)) == controls("plain")
        assert set(_CONTROL.findall(speaker.dialect.call_format.opening)) <= set(controls("plain"))

    @pytest.mark.parametrize("seed", range(2))
    def test_a_model_that_writes_anything_still_follows_a_schema_or_makes_a_required_call(self, speaker, seed):
        wish, options = speaker.start_of_thought() if speaker.reasoning else (), {"seed": seed, "thinking_budget": 4}
        assert_follows_schema(speaker.sample(wish, schema=SCHEMA, **options).text)
        tools = (Tool("measure", parameters=SCHEMA),)
        answer = speaker.sample(wish, tools=tools, tool_choice="required", **options)
        assert (answer.text, answer.parts[-1].name) == ("", "measure")
        assert_follows_schema(answer.parts[-1].arguments)

    @pytest.mark.parametrize("arguments", [{}, {"text": "a, b: (c)"}, {"count": 3, "exact": True, "zip": "01234"}])
    def test_a_required_call_may_be_as_the_template_writes_it(self, speaker, arguments):
        if speaker.tools == "gpt-oss":
            pytest.skip("its template writes the recipient before the channel, and the model after it")
        parts = (*speaker.thought, ToolCall("a1b2c3d4e", NOTE.name, json.dumps(arguments)))
        answer = speaker.sample(speaker.written(*parts), tools=(NOTE, NOW), tool_choice="required")
        assert comparable(answer.parts)[-1] == (NOTE.name, arguments)
        assert answer.parts[:-1] == speaker.thought

    def test_a_strict_call_is_held_to_its_schema_from_its_opening(self, speaker):
        ids = speaker.written(*speaker.thought, ToolCall("a1b2c3d4e", MEASURE.name, '{"unit": "inch"}'))
        answer = speaker.sample(ids, tools=(MEASURE, NOW), gives_up=True)
        call = answer.parts[len(speaker.thought)]
        assert (answer.text, call.name) == ("", MEASURE.name)
        assert_follows_schema(call.arguments)

    def test_beside_a_strict_tool_words_and_good_calls_are_as_the_model_writes_them(self, speaker):
        measured = ToolCall("a1b2c3d4e", MEASURE.name, '{"unit": "m", "size": 2, "on": true}')
        loose = ToolCall("f1b2c3d4e", NOTE.name, '{"text": "a", "count": 2.5}')
        calls = () if speaker.tools == "gpt-oss" else (measured, loose)[: 1 + speaker.parallel]
        for parts in filter(None, [(Text("It is {4}, to=functions.now."),), calls]):
            wish = [*speaker.written(*speaker.thought, *parts), min(speaker.ends)]
            answer = speaker.sample(wish, tools=(MEASURE, NOTE))
            assert comparable(answer.parts) == comparable((*speaker.thought, *parts))

    def test_a_continued_message_goes_on_as_the_answer(self, speaker):
        prompt = speaker.render(QUESTION, Message.of("assistant", "One, two,"), continue_final_message=True)
        assert prompt.endswith("One, two,")
        stream = AnswerStream(speaker.tokenizer, speaker.dialect, prompt_text=prompt, continues=True)
        events = [event for id_ in speaker.tokenizer.encode(" three") for event in stream.push(Token(id_))]
        assert collect(events + stream.finish()).parts == (Text(" three"),)

    @pytest.mark.parametrize(("options", "tokens"), [({"thinking_budget": 5}, 5), ({}, 40)])
    def test_endless_reasoning_gives_way_to_an_answer(self, speaker, options, tokens):
        if not speaker.reasoning:
            pytest.skip("it does not reason")
        thought, text = speaker.sample(speaker.start_of_thought(), otherwise="x", limit=80, **options).parts
        assert thought == Reasoning("x" * tokens)
        assert set(text.text) == {"x"}
