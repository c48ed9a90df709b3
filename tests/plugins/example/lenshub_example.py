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


family = hub.Family(inputs=CaptionedInputs, ocr_prompts={"text": "<read>"})
scratchpad = hub.ReasoningFormat("[notes]", "[/notes]")
bang = hub.ToolFormat("!call", "!end", read_call)
letters = hub.SplitRule((r"\p{L}",))
