"""Events and models, as the sentences that the page shows."""

import re

from hub.core.events import Finished, Progress
from hub.core.info import ModelInfo
from hub.core.units import format_bytes, format_clock

_ACTIVITIES = {
    "download": "Downloading the {model}",
    "load": "Loading the {model}",
    "queue": "Waiting for a turn",
    "media": "Looking at the pictures",
    "speech": "Transcribing",
    "scenes": "Looking through the clip",
    "document": "Reading the files",
    "prompt": "Reading the conversation",
    "answer": "Writing",
}


def describe_progress(progress: Progress, model: str = "model") -> str:
    """What is being waited for: `Downloading the model: 120 MB of 513 MB`."""
    activity = _ACTIVITIES[progress.stage].format(model=model)
    match progress:
        case Progress("queue", place) if place:
            return f"{activity}: number {place} in line"
        case Progress("download", done, total) if total:
            return f"{activity}: {format_bytes(done)} of {format_bytes(total)}"
        case Progress("media", done, total) if total > 1:
            return f"{activity}: {done} of {total}"
        case Progress("speech" | "scenes", done, total) if total:
            return f"{activity}: {format_clock(done)} of {format_clock(total)}"
        case Progress("document", done, total) if total:
            return f"{activity}: part {done + 1} of {total}"
        case Progress("prompt", done, total) if total:
            return f"{activity}: {done:,} of {total:,} tokens"
    return f"{activity}…"


def describe_statistics(finished: Finished, context_length: int = 0) -> str:
    """The line under an answer. A `context_length` of 0 is unknown."""
    used = finished.prompt_tokens + finished.completion_tokens
    facts = [f"{finished.first_token_seconds:.2f} s to first token"]
    if finished.tokens_per_second > 0:
        facts.append(f"{finished.tokens_per_second:.1f} tokens/s")
    facts.append(f"{used:,} of {context_length:,} tokens of context" if context_length else f"{used:,} tokens")
    if finished.drafted_tokens:
        facts.append(f"{finished.accepted_tokens / finished.drafted_tokens:.0%} of drafts accepted")
    if finished.reason == "length":
        facts.append("cut off at the token limit")
    return " · ".join(facts)


def describe_model(info: ModelInfo) -> str:
    """Where and how a model runs: `cpu · bfloat16 · 513 MB · fused kernels`."""
    memory = format_bytes(info.memory_bytes) if info.memory_bytes else ""
    return " · ".join(filter(None, (info.device, info.precision, memory, info.path)))


def short_name(model: str) -> str:
    """A model's name without its owner or folder."""
    return model.replace("\\", "/").rstrip("/").rpartition("/")[2]


def file_stem(title: str) -> str:
    """What a chat's download is called."""
    return "-".join(re.findall(r"\w+", title.lower())) or "chat"
