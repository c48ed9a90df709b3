"""Times llama-cpp-python in its own environment. It reads one call a line, as JSON, and prints each result.

It imports nothing of ours. Decoding is timed without sampling or detokenizing, which favours llama.cpp.
"""

import ctypes
import json
import sys
import time
from functools import cache
from pathlib import Path

import llama_cpp
from llama_cpp.llama_chat_format import MTMDChatHandler

THREADS = int(sys.argv[1])
# Without `swa_full`, a sliding layer keeps only its window, as in llama.cpp's own programs.
CACHE_OPTIONS = {"n_ctx": 4352, "flash_attn": True, "swa_full": False}
OPTIONS = CACHE_OPTIONS | {"n_threads": THREADS, "n_threads_batch": THREADS, "verbose": False}


@cache
def _model(path: str) -> llama_cpp.Llama:
    model = llama_cpp.Llama(path, **OPTIONS)
    model.eval([100])  # Brings the mapped weights into memory.
    return model


def version() -> str:
    return llama_cpp.__version__


def load(path: str) -> None:
    _model(path)


def quantize(source: str, target: str, kind: str) -> None:
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
    if llama_cpp.llama_model_quantize(source.encode(), target.encode(), ctypes.byref(settings)):
        raise RuntimeError(f"llama.cpp could not quantize {source}.")


def prompt(path: str, tokens: int) -> float:
    """Tokens a second."""
    model = _emptied(path)
    started = time.perf_counter()
    model.eval(list(range(100, 100 + tokens)))
    return tokens / (time.perf_counter() - started)


def decode(path: str, context: int, tokens: int) -> float:
    """Tokens a second, after `context` tokens."""
    prompt(path, context)
    return _decoding_speed(_model(path), tokens)


def save_context(path: str, tokens: int, file: str) -> None:
    """A cache of so many tokens, filled with zeros: each pass takes its cells, and stops after its first operation."""
    model = _model(path)
    settings = llama_cpp.llama_context_params.from_buffer_copy(model.context_params)
    settings.n_batch = tokens
    settings.cb_eval = llama_cpp.ggml_backend_sched_eval_callback(lambda _tensor, asking, _data: asking)
    context = llama_cpp.llama_init_from_model(model.model, settings)
    ids = (llama_cpp.llama_token * tokens)(*range(100, 100 + tokens))
    failed = llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(ids, tokens))
    if failed or not llama_cpp.llama_state_seq_save_file(context, file.encode(), 0, ids, tokens):
        raise RuntimeError(f"llama.cpp could not write {file}.")


def resume(path: str, file: str, tokens: int) -> float:
    """Tokens a second, after a context that `save_context` wrote."""
    model = _emptied(path)
    ids, count = (llama_cpp.llama_token * model.n_ctx())(), ctypes.c_size_t()
    if not llama_cpp.llama_state_seq_load_file(model.ctx, file.encode(), 0, ids, len(ids), ctypes.byref(count)):
        raise RuntimeError(f"llama.cpp could not read {file}.")
    model.n_tokens = count.value
    return _decoding_speed(model, tokens)


def _emptied(path: str) -> llama_cpp.Llama:
    """Recurrent and sliding caches cannot be rewound, so each measurement starts anew."""
    model = _model(path)
    model.reset()
    llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(model.ctx), False)
    return model


def _decoding_speed(model: llama_cpp.Llama, tokens: int) -> float:
    model.eval([99])  # Like our first token, it is not timed.
    started = time.perf_counter()
    for token in range(100, 100 + tokens):
        model.eval([token])
    return tokens / (time.perf_counter() - started)


def first_token(path: str, projector: str, picture: str, question: str) -> tuple[float, int]:
    """Seconds to the first token about a picture, and the prompt's length."""
    handler = MTMDChatHandler(projector, verbose=False, use_gpu=False)
    model = llama_cpp.Llama(path, chat_handler=handler, **OPTIONS)
    handler._init_mtmd_context(model)  # Loading the tower is no part of the time.
    parts = [{"type": "image_url", "image_url": {"url": Path(picture).as_uri()}}, {"type": "text", "text": question}]
    started = time.perf_counter()
    answer = model.create_chat_completion([{"role": "user", "content": parts}], max_tokens=1)
    return time.perf_counter() - started, answer["usage"]["prompt_tokens"]


if __name__ == "__main__":
    calls = {
        call.__name__: call for call in (version, load, quantize, prompt, decode, save_context, resume, first_token)
    }
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(calls[name](*arguments)), flush=True)
