"""The table of backends. Each is imported when it is first asked for."""

from pkgutil import resolve_name
from types import MappingProxyType

from hub.backends.openvino.opening import needs_openvino
from hub.backends.protocol import BackendHost, BackendLoader, Opening
from hub.core.errors import InvalidRequest, ModelNotFound
from hub.core.options import LoadOptions
from hub.core.plugins import load_plugin, plugin_names
from hub.models.catalog import default_model, default_ocr_model

BACKENDS = MappingProxyType(
    {
        "transformers": "hub.backends.transformers_loader:LOADER",
        "openvino": "hub.backends.openvino.opening:LOADER",
        "llama.cpp": "hub.backends.llama_cpp.backend:LOADER",
        "http": "hub.backends.remote.backend:LOADER",
        "https": "hub.backends.remote.backend:LOADER",
    }
)
"""Where each `BackendLoader` is, by the value of `--engine` or by its scheme."""


def open_backend(name: str, options: LoadOptions, host: BackendHost) -> Opening:
    """Check, fetch and load a model with the engine that `options` names."""
    automatic = options.engine == "auto" and needs_openvino(name, options)
    return _loader("openvino" if automatic else options.engine).open(name, options, host)


def default_models(options: LoadOptions) -> tuple[str, ...]:
    """What to offer when no model is named: the engine's own choice, or else one that suits this machine."""
    own = _loader(options.engine).default_models
    if models := tuple(own(options)) if own else (default_model(options.device),):
        return models
    raise ModelNotFound("This engine offers no model by itself. Name one with -m.")


def default_reader(options: LoadOptions) -> str:
    """What reads pages when no model is named. Only transformers is sure to run a document model."""
    return default_ocr_model(options.device) if options.runs_on_torch else default_models(options)[0]


def _loader(engine: str) -> BackendLoader:
    """A plugin's comes before ours."""
    name = "transformers" if engine == "auto" else engine.partition("://")[0].lower()
    if plugin := load_plugin("backends", name, BackendLoader):
        return plugin
    if name in BACKENDS:
        return resolve_name(BACKENDS[name])
    names = [known for known in ("auto", *plugin_names("backends"), *BACKENDS) if not known.startswith("http")]
    raise InvalidRequest(f"--engine takes {', '.join(names)} or a URL; not {name!r}.")
