"""What a server says of its models. OpenAI's listing gives only names."""

from pydantic import BaseModel, ValidationError

from hub.backends.remote.connection import Connection
from hub.core.errors import ModelNotFound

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
        models = _ModelList.model_validate(connection.fetch("models")).data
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
