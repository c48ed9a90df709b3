"""Contents for the stand-in's repositories, and a quick way to have them on disk."""

import json

from huggingface_hub import snapshot_download

DESCRIPTION = {"config.json": b"{}", "tokenizer.json": b"[1]", "tokenizer_config.json": b"{ }"}
WEIGHTS = bytes(range(256)) * 12_000
MODEL = {**DESCRIPTION, "model.safetensors": WEIGHTS}
LLAMA_8B = {
    "model_type": "llama",
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "max_position_embeddings": 8192,
}
RUNNABLE = {**MODEL, "config.json": json.dumps(LLAMA_8B).encode()}
SMALL = {
    **MODEL,
    "config.json": json.dumps({"model_type": "llama", "hidden_size": 64, "num_hidden_layers": 1}).encode(),
}
GGUF = {
    "README.md": b"read me",
    "tiny-Q4_K_M.gguf": b"4" * 400,
    "Q8_0/tiny-Q8_0-00001-of-00002.gguf": b"8" * 500,
    "Q8_0/tiny-Q8_0-00002-of-00002.gguf": b"9" * 300,
    "mmproj-tiny-f16.gguf": b"p" * 160,
    "mmproj-tiny-Q8_0.gguf": b"q" * 80,
}


def already_downloaded(hub, name, files=MODEL, *, only=None, **facts):
    """Publishes a repository and fetches it as any other program would. Returns the commit."""
    commit = hub.models.publish(name, files, **facts)
    snapshot_download(name, revision=facts.get("branch"), allow_patterns=only)
    return commit
