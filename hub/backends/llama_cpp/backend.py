"""The remote backend, in front of a server that it starts, restarts and stops."""

from dataclasses import replace
from pathlib import Path

from hub.backends.llama_cpp.server import LlamaServer, find_program
from hub.backends.protocol import BackendHost, BackendLoader, Opening
from hub.backends.remote.backend import RemoteBackend
from hub.core.errors import InvalidRequest, ModelError
from hub.core.events import Events
from hub.core.options import LoadOptions
from hub.core.request import Request
from hub.hf import fetch, fetch_projector, parse_model
from hub.hf.fetching import described
from hub.hf.gguf_choices import gguf_choices
from hub.models.machine import cpu_cores

CONTEXT_TOKENS = 16384
"""llama-server allocates its whole context at the start, and a model's own can take more memory than its weights."""
CACHE_BYTES = 2**30


def open_llama_cpp(name: str, options: LoadOptions, host: BackendHost) -> Opening:
    """Fetch a GGUF model and its projector, and start a server for them. Refusals come before the download."""
    program, ref = find_program(), parse_model(name)
    if not (ref.is_gguf or (not ref.is_local and described(ref).is_gguf)):
        raise InvalidRequest(
            f"--engine llama.cpp runs GGUF files, and {name} is not one. Name one, as owner/repo:Q8_0."
        )
    if options.quant != "none":
        raise InvalidRequest("A GGUF file has its own precision. Leave the quantization at none, and choose the file.")
    model = yield from fetch(ref)
    projector = None if options.text_only else (yield from fetch_projector(ref))
    weights_bytes = _size_with_shards(model) + (projector.stat().st_size if projector else 0)
    host.make_room(weights_bytes)

    server = LlamaServer(_command(program, model, projector, options), _defaults())
    try:
        yield from server.until_ready()
        return LlamaCppBackend(name, server, options, weights_bytes)
    except BaseException:
        server.stop()
        raise


LOADER = BackendLoader(open_llama_cpp)


class LlamaCppBackend(RemoteBackend):
    """A server that dies fails the answers under way, and is started again for the next."""

    def __init__(self, name: str, server: LlamaServer, options: LoadOptions, weights_bytes: int) -> None:
        device = ("device",) * (options.device == "cpu")
        super().__init__(name, server.connection, options, "cache_bytes", "threads", *device)
        self._server = server
        self._info = replace(self._info, device="local", precision="GGUF", placement={"cpu": weights_bytes})

    def generate(self, request: Request) -> Events:
        self._server.revive()
        yield from self._server.until_ready()
        try:
            yield from super().generate(request)
        except ModelError as error:
            if death := self._server.death():
                raise death from error
            raise

    def close(self) -> None:
        self._server.stop()


def _size_with_shards(model: Path) -> int:
    choices = gguf_choices({file.name: file.stat().st_size for file in model.parent.glob("*.gguf") if file.is_file()})
    return next((choice.size for choice in choices if model.name in choice.files), model.stat().st_size)


def _command(program: str, model: Path, projector: Path | None, options: LoadOptions) -> list[str]:
    command = [program, "--model", str(model), "--jinja", "--no-webui"]
    if projector:
        command += ["--mmproj", str(projector)]
    if options.device == "cpu":
        command += ["--device", "none", "--no-mmproj-offload"]
    if options.cache_bytes is not None:
        command += ["--cache-ram", str(options.cache_bytes // 2**20)]
    if options.threads:
        command += ["--threads", str(options.threads)]
    return command


def _defaults() -> dict[str, str]:
    return {
        "LLAMA_ARG_CTX_SIZE": str(CONTEXT_TOKENS),
        "LLAMA_ARG_CACHE_RAM": str(CACHE_BYTES // 2**20),
        "LLAMA_ARG_THREADS": str(cpu_cores()),  # Its own count ignores a container's limit.
    }
