"""What can be asked of a page, and in which words."""

from hub.core.errors import InvalidRequest
from hub.core.info import ModelInfo

# Small models describe the picture when they are asked to "transcribe this image", so wording matters here.
INSTRUCTIONS = {
    "text": "Copy the text exactly as it is written.",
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
MAX_PAGE_TOKENS = 8192


def prompt_for(task: str, info: ModelInfo) -> str:
    """The prompt that the model was trained on for this task, or else a plain instruction."""
    if task not in TASKS:
        raise InvalidRequest(f"The task must be one of {', '.join(TASKS)}; not {task!r}.")
    if not info.vision:
        raise InvalidRequest(f"{info.name} reads only text, so it cannot read a page. Choose a vision model.")
    return info.ocr_prompts.get(task, INSTRUCTIONS[task])
