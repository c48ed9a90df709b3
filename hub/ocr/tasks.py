"""What can be asked of a page, and in which words."""

from hub.errors import InvalidRequest
from hub.info import ModelInfo

INSTRUCTIONS = {
    "text": "Convert the writing in this image to text.",
    "table": "Convert this table to Markdown.",
    "formula": "Convert this formula to LaTeX.",
    "chart": "Convert this chart to a Markdown table of its data.",
    "spotting": (
        "Find every line of text in this image. Answer with a JSON list that holds one "
        '{"bbox_2d": [x1, y1, x2, y2], "text": "..."} for each line.'
    ),
    "seal": "Transcribe the text of the seal or stamp in this image.",
}
TASKS = tuple(INSTRUCTIONS)


def prompt_for(task: str, info: ModelInfo) -> str:
    """The prompt that the model was trained on for this task, or else a plain instruction."""
    if task not in TASKS:
        raise InvalidRequest(f"The task must be one of {', '.join(TASKS)}; not {task!r}.")
    if not info.vision:
        raise InvalidRequest(f"{info.name} reads only text, so it cannot read a page. Choose a vision model.")
    return info.ocr_prompts.get(task, INSTRUCTIONS[task])
