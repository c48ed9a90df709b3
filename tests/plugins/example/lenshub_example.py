"""A small package that adds one plugin of each kind."""

import json

import hub


class CaptionedInputs(hub.InputProcessor):
    """Numbers the pictures, with a switch for that in the sidebar."""

    knobs = (hub.Knob("numbered", "Number the pictures", True),)

    def label(self, kind, index, options):
        return f"Figure {index + 1}: " if options.get("numbered", True) else ""


def read_call(text, tools):
    name, _, arguments = text.strip().partition(" ")
    return [(name, json.loads(arguments))]


class Parrot(hub.Backend):
    """Says the last message again, a word at a time."""

    info = hub.ModelInfo(name="polly", context_length=4096, path="parrot", placement={"cpu": 1000})

    def generate(self, request):
        words = request.messages[-1].text.split()
        for word in words:
            yield hub.TextDelta(f"{word} ")
        yield hub.Finished("stop", len(words), len(words))


def open_parrot(name, options, host):
    if name != Parrot.info.name:
        raise hub.ModelError(f"There is no parrot named {name}. Choose polly.")
    yield hub.Progress("load")
    host.make_room(Parrot.info.memory_bytes)
    return Parrot()


parrot = hub.BackendLoader(open_parrot, default_models=lambda options: ["polly"])
family = hub.Family(inputs=CaptionedInputs, ocr_prompts={"text": "<read>"})
scratchpad = hub.ReasoningFormat("[notes]", "[/notes]")
bang = hub.ToolFormat("!call", "!end", read_call)
letters = hub.SplitRule((r"\p{L}",))
