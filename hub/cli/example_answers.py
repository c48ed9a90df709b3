"""Answering a demo's examples on this machine, so that its visitors need not wait for them."""

from contextlib import closing
from dataclasses import replace

from hub.backends.registry import open_backend
from hub.chats import Setup
from hub.cli.terminal import ProgressLine, remark
from hub.core.errors import LenshubError, ModelError
from hub.core.events import Finished, collect
from hub.core.messages import Message
from hub.core.settings import Example, Settings
from hub.engine.inline import InlineRunner
from hub.service import OWNER, ModelSpec, Service


def with_answers(demo: Settings) -> Settings:
    """The first model answers with the demo's own settings. Only an answer that no model wrote is kept."""
    unanswered = [replace(example, answer="", model="") if example.model else example for example in demo.examples]
    if all(example.answer for example in unanswered):
        return demo
    examples = []
    with closing(Service(demo, InlineRunner(), open_backend)) as service:
        spec = service.spec(demo.models[0])
        try:
            ProgressLine(spec.name).follow(service.load(OWNER, spec))
            for number, example in enumerate(unanswered, 1):
                if not example.answer:
                    remark(f"Answering example {number} of {len(demo.examples)}")
                examples.append(example if example.answer else _answered(service, spec, example))
        except LenshubError as error:
            raise ModelError(f"The examples were not answered. {error} Or use --no-cache-examples.") from error
    return replace(demo, examples=tuple(examples))


def _answered(service: Service, spec: ModelSpec, example: Example) -> Example:
    demo, info = service.settings, service.catalog.info(OWNER, spec)
    options = service.limits.default_reading(OWNER)
    vision = bool(info and info.vision)
    parts = [
        part for file in example.files for part in service.files.read_file(OWNER, file, None, options, vision=vision)
    ]
    question = Message.of("user", *parts, *filter(str.strip, [example.prompt]))
    most = min(demo.defaults.sampling.max_tokens or demo.visitor.answer_tokens, demo.visitor.answer_tokens)
    setup = Setup(model=spec.name, system=demo.system_prompt, sampling=replace(demo.defaults.sampling, max_tokens=most))
    events = list(service.generate(OWNER, spec, setup.request((question,), trim=True)))
    if not (answer := collect(events).text.strip()):
        remark("It gave no answer, so visitors will get a new one.")
        return example
    if any(isinstance(event, Finished) and event.reason == "length" for event in events):
        remark("That answer was cut off, as a visitor's would be.")
    return replace(example, answer=answer, model=spec.name)
