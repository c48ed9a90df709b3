"""The boxes and spotting polygons in an answer, whichever family wrote it."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hub.core.info import BoxScale

Point = tuple[float, float]

BOX_TOKENS = r"<\|LOC_\d+\|>|<\|(?:box|quad|object_ref)_(?:start|end)\|>|</?(?:box|quad|point|ref)>|<loc_?\d+>"
"""The special tokens that spell boxes. Fine-tunes of any family borrow these notations."""

_PER_MILLE = (1000, 1000)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_FLAT_OBJECT = re.compile(r'\{(?:[^{}"]|"(?:[^"\\\n]|\\.)*+")*+\}')
_BOX_KEYS = ("bbox_2d", "bbox", "box")
_LABEL_KEYS = ("label", "ref", "text_content", "text", "name")
_TAGGED = re.compile(
    r"(?:<ref>|<\|object_ref_start\|>)(?P<label>[^<]*)"
    r"|(?:<(?P<shape>box|quad)>|<\|(?P<token>box|quad)_start\|>)(?P<numbers>[^<]*)<"
)
_SPOTTED = re.compile(r"(?:<\|LOC_\d+\|> ?){8}")
_LOCATION_MARK = re.compile(r"<\|LOC_\w+\|>")
_LABEL_MARKS = re.compile(r"<\|object_ref_(?:start|end)\|>|<ref>(?P<label>[^<]*)</ref>(?=\s*<(?:box|quad)>)")
_CORNERS = re.compile(r"(?:<(?:box|quad)>|<\|(?:box|quad)_start\|>)(?P<numbers>[\d\s,.()\[\]-]+)(?:<[^<>]+>|\Z)")


@dataclass(frozen=True)
class Box:
    """A labelled quadrilateral. Its corners are fractions of the upright picture, so they fit it at any size."""

    label: str
    points: tuple[Point, ...]


def find_boxes(text: str, scale: BoxScale = "per-mille", seen_size: tuple[int, int] | None = None) -> list[Box]:
    """Every whole box in `text`, which may be cut off or hold anything else besides.

    `seen_size` is the size that the processor resized the picture to. Boxes in `resized-pixels` cannot be placed
    without it, and are then left out.
    """
    extent = _PER_MILLE if scale == "per-mille" else seen_size
    found = [*(_json_boxes(text, extent) if extent else ()), *_tagged_boxes(text), *_spotted_boxes(text)]
    return list(dict.fromkeys(box for box in found if box is not None))


def without_locations(text: str) -> str:
    """A spotting answer as its text alone, one spotted piece a line."""
    if not _LOCATION_MARK.search(text):
        return text
    lines = _LOCATION_MARK.sub("\n", text).splitlines()
    return "\n".join(line.strip() for line in lines if line.strip())


def without_box_tags(text: str) -> str:
    """Tagged boxes as people would write them: `cat [10 20 30 40]`."""
    return _CORNERS.sub(r" [\g<numbers>]", _LABEL_MARKS.sub(r"\g<label>", text))


def _json_boxes(text: str, extent: tuple[int, int]) -> Iterator[Box | None]:
    """`{"bbox_2d": [x1, y1, x2, y2], "label": "cat"}`. Read one by one, so a cut-off list keeps its start."""
    for match in _FLAT_OBJECT.finditer(text):
        fields = _fields(match[0])
        label = next((str(fields[key]) for key in _LABEL_KEYS if fields.get(key)), "")
        numbers = next((fields[key] for key in _BOX_KEYS if key in fields), None)
        if isinstance(numbers, list):
            for each in numbers if numbers and isinstance(numbers[0], list) else [numbers]:
                if isinstance(each, list) and all(isinstance(number, float) for number in each):
                    yield _box(label, each, extent)


def _fields(candidate: str) -> dict[str, Any]:
    try:
        return json.loads(candidate, parse_int=float)
    except (ValueError, RecursionError):
        return {}  # Braces in prose or code.


def _tagged_boxes(text: str) -> Iterator[Box | None]:
    """`<ref>cat</ref><box>x1 y1 x2 y2</box>`, and the same in Qwen2-VL's tokens. A name holds until the next one."""
    label = ""
    for match in _TAGGED.finditer(text):
        if match["label"] is not None:
            label = match["label"]
            continue
        numbers = [float(number) for number in _NUMBER.findall(match["numbers"])]
        count = 8 if "quad" in (match["shape"], match["token"]) else 4
        for start in range(0, len(numbers), count):
            yield _box(label, numbers[start : start + count], _PER_MILLE)


def _spotted_boxes(text: str) -> Iterator[Box | None]:
    """PaddleOCR-VL's spotting: a piece of text, then its four corners as `<|LOC_n|>`."""
    start = 0
    for match in _SPOTTED.finditer(text):
        label = _LOCATION_MARK.sub("", text[start : match.start()]).strip().rpartition("\n")[2]
        start = match.end()
        yield _box(label, [float(number) for number in _NUMBER.findall(match[0])], _PER_MILLE)


def _box(label: str, numbers: Sequence[float], extent: tuple[int, int]) -> Box | None:
    """From two opposite corners or all four. What reaches past the picture is held to its edge."""
    if len(numbers) not in (4, 8) or not all(map(math.isfinite, numbers)):
        return None
    xs, ys = ([min(1.0, max(0.0, number / extent[axis])) for number in numbers[axis::2]] for axis in (0, 1))
    if min(xs) == max(xs) or min(ys) == max(ys):
        return None
    if len(numbers) == 4:
        xs, ys = [min(xs), max(xs), max(xs), min(xs)], [min(ys), min(ys), max(ys), max(ys)]
    return Box(label.strip(), tuple(zip(xs, ys, strict=True)))
