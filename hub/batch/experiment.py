"""What a run compares, and what it asks of all alike."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args
from urllib.parse import urlsplit

from hub.batch.cases import Case
from hub.chats import Setup
from hub.core.errors import InvalidRequest
from hub.core.messages import Detail
from hub.core.options import LoadOptions, Quant
from hub.core.request import Sampling
from hub.core.urls import is_address
from hub.service import ModelSpec

Metric = Literal["contains", "exact", "cer", "json"]

DEFAULT_PROMPT = "Describe this."
DEFAULT_MAX_TOKENS = 1024
CASE_PROMPT = "{prompt}"


@dataclass(frozen=True)
class Candidate:
    """`prompt` is for the cases that have none, unless it has a place for theirs."""

    model: str
    quant: Quant = "none"
    detail: Detail = "auto"
    prompt: str = ""
    engine: str = "auto"

    def prompt_for(self, case: Case) -> str:
        if CASE_PROMPT in self.prompt:
            return self.prompt.replace(CASE_PROMPT, case.prompt).strip()
        return case.prompt or self.prompt or (DEFAULT_PROMPT if case.name else "")


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """Without a `metric` it is `json` where there is a schema and the expected answer is JSON, and else `contains`."""

    candidates: tuple[Candidate, ...]
    metric: Metric | None = None
    system: str = ""
    max_tokens: int = DEFAULT_MAX_TOKENS
    temperature: float = 0.0
    thinking: bool | None = None
    schema: Mapping[str, Any] | None = None
    speech_model: str = ""
    options: LoadOptions = field(default_factory=LoadOptions)

    def __post_init__(self) -> None:
        if not self.candidates or not all(candidate.model for candidate in self.candidates):
            raise InvalidRequest("Choose a model for each candidate.")
        if len(set(self.candidates)) < len(self.candidates):
            raise InvalidRequest("Two candidates are the same. Change the model, precision, detail or prompt of one.")
        for candidate in self.candidates:
            if candidate.detail not in get_args(Detail):
                raise InvalidRequest(f"detail must be auto, low or high, not {candidate.detail!r}.")
            self.setup(candidate), self.spec(candidate)  # Each checks its own values.

    def setup(self, candidate: Candidate) -> Setup:
        return Setup(
            model=candidate.model,
            quant=candidate.quant,
            system=self.system,
            sampling=Sampling(temperature=self.temperature, max_tokens=self.max_tokens),
            detail=candidate.detail,
            thinking=self.thinking,
            schema=self.schema,
        )

    def spec(self, candidate: Candidate) -> ModelSpec:
        """Without caches, unless they were asked for: one candidate would read what another had left there."""
        options = replace(self.options, quant=candidate.quant, engine=candidate.engine)
        uncached = options.runs_on_torch and options.cache_bytes is None
        return ModelSpec(candidate.model, replace(options, cache_bytes=0) if uncached else options)

    def prompts_for(self, case: Case) -> list[str]:
        """Each different one."""
        return list(dict.fromkeys(candidate.prompt_for(case) for candidate in self.candidates))

    @property
    def labels(self) -> list[str]:
        """A name for each candidate: its model's, and whatever else sets it apart."""
        models = {candidate.model: candidate.model.rstrip("/").rpartition("/")[2] for candidate in self.candidates}
        short = len(set(models.values())) == len(models)
        prompts = list(dict.fromkeys(candidate.prompt for candidate in self.candidates))
        facets = [
            (
                "full precision" if candidate.quant == "none" else candidate.quant.replace("bit", "-bit"),
                f"{candidate.detail} detail",
                f"prompt {prompts.index(candidate.prompt) + 1}",
                _engine_name(candidate.engine),
            )
            for candidate in self.candidates
        ]
        differing = [index for index, values in enumerate(zip(*facets, strict=True)) if len(set(values)) > 1]
        return [
            ", ".join([models[candidate.model] if short else candidate.model, *(own[index] for index in differing)])
            for candidate, own in zip(self.candidates, facets, strict=True)
        ]

    @property
    def fields(self) -> list[str]:
        """The schema's, with dots into the objects that it spells out."""
        return _fields(self.schema or {}, self.schema or {}, ())


def read_schema(text: str) -> dict[str, Any]:
    try:
        schema = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"The schema is not JSON: {error}.") from error
    if not isinstance(schema, dict):
        raise InvalidRequest('The schema must be a JSON object, such as {"type": "object"}.')
    return schema


def _engine_name(engine: str) -> str:
    """An address may hold a password."""
    if is_address(engine):
        address = urlsplit(engine)
        return f"on {address.netloc.rpartition('@')[2]}{address.path.rstrip('/').removesuffix('/v1')}"
    return "local" if engine == "auto" else engine


def _fields(schema: Any, root: Mapping[str, Any], seen: tuple[str, ...]) -> list[str]:
    if not isinstance(schema, Mapping):
        return []
    if isinstance(reference := schema.get("$ref"), str) and reference not in seen:
        section, _, name = reference.removeprefix("#/").partition("/")
        definitions = root.get(section)
        return _fields(definitions.get(name), root, (*seen, reference)) if isinstance(definitions, Mapping) else []
    properties = schema.get("properties")
    return [
        path
        for name, inner in (properties.items() if isinstance(properties, Mapping) else ())
        for path in [f"{name}.{deeper}" for deeper in _fields(inner, root, seen)] or [name]
    ]
