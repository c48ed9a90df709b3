"""The model that a request means by a name."""

from hub.api.failures import BadParameter
from hub.service import OWNER, ModelSpec, Service

PLACEHOLDERS = frozenset(
    {"", "any", "auto", "default", "default-model", "dummy", "dummy-model", "empty", "local", "local-model", "model"}
    | {"no-model", "none", "not-needed", "placeholder", "tgi", "unused"}
)
"""What clients and their examples send where a server has only one model."""


def is_placeholder(name: str) -> bool:
    return name.strip().lower().replace("_", "-") in PLACEHOLDERS


def served_names(service: Service) -> list[str]:
    return list(dict.fromkeys(status.spec.name for status in service.catalog.models(OWNER)))


def meant_model(service: Service, name: str) -> ModelSpec:
    """A real name that is not served is a 404: an answer from another model would be taken for that one's."""
    names = served_names(service)
    if len(names) == 1 and is_placeholder(name):
        return service.catalog.served(OWNER, names[0])
    if names and not name:
        raise BadParameter("model", f"Several models are served here. Name one: {', '.join(names)}.")
    return service.catalog.served(OWNER, name)
