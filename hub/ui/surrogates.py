"""A browser can send half of a surrogate pair, such as an emoji cut in two. It cannot be saved or tokenized."""

import json
import re
from typing import Any

_SURROGATE = re.compile(r"[\ud800-\udfff]")


def mended(value: Any) -> Any:
    """A text or any other JSON value, with the replacement character for each such half."""
    return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
