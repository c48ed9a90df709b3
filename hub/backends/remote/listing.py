"""What a server says of its models. OpenAI's listing gives only names; the rest is read where a server adds it."""

from pydantic import BaseModel, ValidationError

from hub.backends.remote.connection import Connection
from hub.core.errors import ModelNotFound
from hub.core.info import ModelInfo
from hub.core.openai_json import Json

LLAMA_CPP = "llamacpp"


class ServedModel(BaseModel):
    """vLLM, SGLang and FastDeploy add `max_model_len`."""

    id: str
    owned_by: str | None = None
    max_model_len: int | None = None


class _ModelList(BaseModel):
    data: list[ServedModel] | None


def list_models(connection: Connection) -> list[ServedModel]:
    try:
        models = _ModelList.model_validate(connection.get("models")).data
    except ValidationError as error:
        raise connection.unintelligible() from error
    if not models:
        raise ModelNotFound(f"{connection.label} offers no model. Load one there first.")
    return models


def find_model(connection: Connection, name: str) -> ServedModel:
    """The model of that name. Ollama lists `name:latest` for it; llama.cpp answers to any name with its only model."""
    models = list_models(connection)
    for served in models:
        if served.id in (name, f"{name}:latest") or (served.owned_by == LLAMA_CPP and len(models) == 1):
            return served
    offered = ", ".join(served.id for served in models[:20])
    raise ModelNotFound(f"{connection.label} has no model named {name}. Choose from: {offered}.")


def describe(connection: Connection, name: str, served: ServedModel) -> ModelInfo:
    """What is not told is assumed possible: the server refuses in its own words if it is not."""
    props = _llama_cpp_props(connection, served)
    template = props.get("chat_template")
    return ModelInfo(
        name=name,
        context_length=served.max_model_len or props.get("default_generation_settings", {}).get("n_ctx", 0),
        vision=props.get("modalities", {}).get("vision", True),
        reasoning=template is None or "think" in template or "reasoning" in template,
        thinking_switch=template is None or "enable_thinking" in template,
        tools=props.get("chat_template_caps", {}).get("supports_tools", True),
        device="remote",
        path="llama.cpp" if served.owned_by == LLAMA_CPP else "remote engine",
    )


def _llama_cpp_props(connection: Connection, served: ServedModel) -> Json:
    if served.owned_by != LLAMA_CPP:
        return {}
    try:
        return connection.get("../props")
    except ModelNotFound:  # A proxy may pass on nothing but /v1.
        return {}
