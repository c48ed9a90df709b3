"""Telling a model that is stuck in a loop from a page that repeats itself.

Pages do repeat: a form has rows of empty cells, a table of contents has rows of dots. What marks a loop is that it
does not end. So a repetition is cut only if it ran into the token limit, or outlasts any that a page holds.
"""

import re

# Lengths count words, tags and signs, so that an empty cell weighs the same in every markup.
_UNIT = re.compile(r"</?\w+>|[A-Za-z]{1,12}|\S")
_ENDLESS_UNITS, _ENDLESS_TURNS = 1500, 6
_STUCK_UNITS, _STUCK_TURNS = 40, 3


def without_loop(text: str, *, at_limit: bool) -> str | None:
    """`text` up to the end of its loop's first turn, or `None` if it does not end in a loop.

    `at_limit` says that the model was cut off there, rather than being still at work.
    """
    least_units, least_turns = (_STUCK_UNITS, _STUCK_TURNS) if at_limit else (_ENDLESS_UNITS, _ENDLESS_TURNS)
    matches = list(_UNIT.finditer(text))[:-3]  # The last may be half a word, or the pieces of half a tag.
    units = [match[0] for match in matches]
    for period in range(1, len(units) // least_turns + 1):
        start = len(units) - period
        while start and units[start - 1] == units[start - 1 + period]:
            start -= 1
        if len(units) - start >= max(least_units, least_turns * period):
            return text[: matches[start + period - 1].end()]
    return None
