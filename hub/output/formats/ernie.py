"""ERNIE thinks in the usual tags, and may then put its answer in tags too."""

from hub.output.reasoning_formats import ReasoningFormat

REASONING = ReasoningFormat(
    "<think>", "</think>", ("<response>", "</response>"), signs=("</?think>", r"<response>|<\|begin_of_sentence\|>")
)
