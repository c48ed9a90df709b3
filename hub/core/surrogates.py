"""A browser, JSON or a PDF can hold half of a surrogate pair, such as an emoji cut in two.

It cannot be saved or tokenized.
"""

import json
from typing import Any


def well_formed(text: str) -> str:
    """With U+FFFD for each such half."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def mended(value: Any) -> Any:
    """Any JSON value, with all its texts well formed."""
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))
