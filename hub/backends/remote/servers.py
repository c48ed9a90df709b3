"""Where servers differ: in what they tell of a model, and in their names for what OpenAI's API lacks."""

import logging
import re
from dataclasses import replace

from pydantic import BaseModel, ValidationError

from hub.backends.remote.connection import Connection
from hub.backends.remote.listing import LLAMA_CPP, ServedModel
from hub.core.errors import InvalidRequest, LenshubError, ModelNotFound
from hub.core.info import ModelInfo
from hub.core.openai_json import Json
from hub.core.request import TRAINED_EFFORTS, Request, Sampling

logger = logging.getLogger(__name__)


class RemoteServer:
    """vLLM, and any that goes by its names. What is not told is assumed possible: the server refuses if it is not."""

    def describe(self, name: str, served: ServedModel) -> ModelInfo:
        return ModelInfo(
            name=name,
            context_length=served.max_model_len or 0,
            vision=True,
            reasoning=True,
            thinking_switch=True,
            tools=True,
            device="remote",
            path="remote engine",
        )

    def translate(self, body: Json) -> Json:
        """A body in vLLM's words, in this server's."""
        return body

    def ignored(self, request: Request) -> list[str]:
        """The settings of a request that this server is known to pass over in silence."""
        return []


class LlamaCppServer(RemoteServer):
    def __init__(self, connection: Connection) -> None:
        try:
            self._props = connection.fetch("../props")
        except ModelNotFound:  # A proxy may pass on nothing but /v1.
            self._props = {}

    def describe(self, name: str, served: ServedModel) -> ModelInfo:
        props, template = self._props, self._props.get("chat_template")
        return replace(
            super().describe(name, served),
            context_length=served.max_model_len or props.get("default_generation_settings", {}).get("n_ctx", 0),
            vision=props.get("modalities", {}).get("vision", True),
            reasoning=template is None or "think" in template or "reasoning" in template,
            thinking_switch=template is None or "enable_thinking" in template,
            tools=props.get("chat_template_caps", {}).get("supports_tools", True),
            path="llama.cpp",
        )

    def translate(self, body: Json) -> Json:
        if "mm_processor_kwargs" in body:
            raise InvalidRequest("llama.cpp takes no processor options. Leave them out, and choose a detail instead.")
        return _renamed(body, repetition_penalty="repeat_penalty", thinking_token_budget="thinking_budget_tokens")


class _OllamaModel(BaseModel):
    """`parameters` is the Modelfile's, a name and its value on each line."""

    capabilities: list[str]
    parameters: str = ""


class OllamaServer(RemoteServer):
    """It turns an unset temperature and top-p into 1, so the model's own are read from it and sent back."""

    def __init__(self, model: _OllamaModel) -> None:
        self._capabilities = model.capabilities
        numbers = re.findall(r"^(\w+) +(\d+(?:\.\d+)?)$", model.parameters, re.MULTILINE)
        # What Ollama itself uses where a Modelfile is silent.
        self._own = {"temperature": 0.8, "top_p": 0.9} | {name: float(value) for name, value in numbers}

    def describe(self, name: str, served: ServedModel) -> ModelInfo:
        own = self._own
        return replace(
            super().describe(name, served),
            context_length=int(own.get("num_ctx", 0)),
            vision="vision" in self._capabilities,
            reasoning="thinking" in self._capabilities,
            thinking_switch="thinking" in self._capabilities,
            tools="tools" in self._capabilities,
            defaults=Sampling(temperature=min(own["temperature"], 2), top_p=min(own["top_p"], 1)),
            path="Ollama",
        )

    def translate(self, body: Json) -> Json:
        variables = body.get("chat_template_kwargs", {})
        effort = {True: "medium", False: "none"}.get(variables.get("enable_thinking"))
        if effort != "none":
            effort = variables.get("reasoning_effort", TRAINED_EFFORTS.get(body.get("reasoning_effort", ""), effort))
        body = {name: value for name, value in body.items() if name != "reasoning_effort"}
        thinking = {"reasoning_effort": effort} if effort and "thinking" in self._capabilities else {}
        messages = [_renamed(message, reasoning_content="reasoning") for message in body["messages"]]
        sampling = {name: self._own[name] for name in ("temperature", "top_p")}
        return sampling | body | thinking | {"messages": messages}

    def ignored(self, request: Request) -> list[str]:
        settings = {
            "top-k": request.sampling.top_k,
            "min-p": request.sampling.min_p,
            "the repetition penalty": request.sampling.repetition_penalty,
            "the thinking budget": request.thinking_budget,
            "logit biases": request.logit_bias or None,
            "a tool's strictness": request.strict or None,
            "processor options": request.processor_kwargs or None,
            "template variables": request.template_kwargs.keys() - {"enable_thinking", "reasoning_effort"} or None,
        }
        return [name for name, value in settings.items() if value is not None]


def identify_server(connection: Connection, served: ServedModel) -> RemoteServer:
    if served.owned_by == LLAMA_CPP:
        return LlamaCppServer(connection)
    if ":" in served.id:  # Ollama's listing does not name it, but each of its models has a tag.
        try:
            return OllamaServer(_OllamaModel.model_validate(connection.fetch("../api/show", {"model": served.id})))
        except (LenshubError, ValidationError) as error:
            logger.info("%s is taken not to be Ollama: %s", connection.label, error)
    return RemoteServer()


def _renamed(fields: Json, **names: str) -> Json:
    return {names.get(name, name): value for name, value in fields.items()}
