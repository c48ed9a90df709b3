"""What a server says of its models. OpenAI's listing gives only names; the rest is read where a server adds it."""

from pydantic import BaseModel, ValidationError

from hub.backends.remote.connection import Connection
from hub.core.errors import ModelNotFound
from hub.core.info import ModelInfo
from hub.core.openai_json import Json

LLAMA_CPP = "llamacpp"


class Card(BaseModel):
    """vLLM, SGLang and FastDeploy add `max_model_len`."""

    id: str
    owned_by: str | None = None
    max_model_len: int | None = None


class _Listing(BaseModel):
    data: list[Card] | None


def list_cards(connection: Connection) -> list[Card]:
    try:
        cards = _Listing.model_validate(connection.get("models")).data
    except ValidationError as error:
        raise connection.unintelligible() from error
    if not cards:
        raise ModelNotFound(f"{connection.label} offers no model. Load one there first.")
    return cards


def find_card(connection: Connection, name: str) -> Card:
    """The model of that name. Ollama lists `name:latest` for it; llama.cpp answers to any name with its only model."""
    cards = list_cards(connection)
    for card in cards:
        if card.id in (name, f"{name}:latest") or (card.owned_by == LLAMA_CPP and len(cards) == 1):
            return card
    offered = ", ".join(card.id for card in cards[:20])
    raise ModelNotFound(f"{connection.label} has no model named {name}. Choose from: {offered}.")


def describe(connection: Connection, name: str, card: Card) -> ModelInfo:
    """What is not told is assumed possible: the server refuses in its own words if it is not."""
    props = _llama_cpp_props(connection, card)
    template = props.get("chat_template")
    return ModelInfo(
        name=name,
        context_length=card.max_model_len or props.get("default_generation_settings", {}).get("n_ctx", 0),
        vision=props.get("modalities", {}).get("vision", True),
        reasoning=template is None or "think" in template or "reasoning" in template,
        thinking_switch=template is None or "enable_thinking" in template,
        tools=props.get("chat_template_caps", {}).get("supports_tools", True),
        device="remote",
        path="llama.cpp" if card.owned_by == LLAMA_CPP else "remote engine",
    )


def _llama_cpp_props(connection: Connection, card: Card) -> Json:
    if card.owned_by != LLAMA_CPP:
        return {}
    try:
        return connection.get("../props")
    except ModelNotFound:  # A proxy may pass on nothing but /v1.
        return {}
