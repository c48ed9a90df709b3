"""From a name to an OpenVINO backend. Whatever can be refused is refused before the weights are fetched."""

from hub.backends.openvino.devices import choose_device
from hub.backends.protocol import BackendHost, BackendLoader, Opening
from hub.backends.unused_flags import unused_flag_notices
from hub.core.errors import InvalidRequest, ModelError
from hub.core.events import Progress
from hub.core.options import LoadOptions
from hub.hf import ModelRef, fetch, fetch_config, parse_model

_UNSUPPORTED = {
    "quant": "Its weights run as they were converted.",
    "dtype": "Its weights run as they were converted.",
    "max_memory": "It runs whole on one device.",
    "text_only": "Its vision tower is part of the pipeline.",
    "processor_kwargs": "Use the detail setting.",
}


def needs_openvino(name: str, options: LoadOptions) -> bool:
    """Whether the device or the model's format leaves no other engine."""
    return options.device.lower().startswith("npu") or _is_converted(parse_model(name), options)


def open_openvino(name: str, options: LoadOptions, host: BackendHost) -> Opening:
    """Fetch and compile a model."""
    _check_options(options)
    device, ref = choose_device(options), parse_model(name)
    if not _is_converted(ref, options):
        raise ModelError(
            f"{name} is not in OpenVINO's format, which an NPU and --engine openvino need. Choose a model that is, "
            "or convert this one with `optimum-cli export openvino`."
        )
    folder = yield from fetch(ref, remote_code=options.trust_remote_code)
    yield Progress("load")
    from hub.backends.openvino.backend import OpenVinoBackend
    from hub.backends.openvino.export import Export

    export = Export.read(folder, options)
    host.make_room(export.weights_bytes)
    used = ("device", "trust_remote_code", "reasoning_parser", "tool_parser")
    for_npu = ("npu_prompt_tokens", "npu_answer_tokens") * bool(device.prompt_tokens)
    return OpenVinoBackend(name, export, device, unused_flag_notices("OpenVINO", options, *used, *for_npu))


LOADER = BackendLoader(open_openvino)


def _is_converted(ref: ModelRef, options: LoadOptions) -> bool:
    if ref.is_gguf:
        return False
    folder = fetch_config(ref, remote_code=options.trust_remote_code)
    return any((folder / f"openvino_{graph}.xml").is_file() for graph in ("model", "language_model"))


def _check_options(options: LoadOptions) -> None:
    defaults = LoadOptions()
    for option, reason in _UNSUPPORTED.items():
        if getattr(options, option) != getattr(defaults, option):
            raise InvalidRequest(f"An OpenVINO model does not take --{option.replace('_', '-')}. {reason}")
