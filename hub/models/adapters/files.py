"""Which of the files beside an adapter's weights belong to it. A trainer leaves many more, such as its logs."""

from hub.hf.selection import is_vocabulary

GENERATION_CONFIG = "generation_config.json"
IMAGE_SETTINGS = ("processor_config.json", "preprocessor_config.json")
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt")


def reader_of(file: str) -> str:
    """The part of a tokenizer or processor that the file describes, if any."""
    if file.startswith("chat_template."):
        return "template"
    if is_vocabulary(file) or file in _TOKENIZER_SETTINGS:
        return "tokenizer"
    if file in IMAGE_SETTINGS:
        return "images"
    return "other" if file.endswith(("processor_config.json", ".ttf", ".otf")) else ""


def is_part_of_adapter(file: str) -> bool:
    return bool(reader_of(file)) or file == GENERATION_CONFIG
