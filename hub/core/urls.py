"""Telling a web address from a name or a path."""


def is_address(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))
