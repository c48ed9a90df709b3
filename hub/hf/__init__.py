"""The Hugging Face Hub and its standard cache: naming, searching, fetching, listing and deleting models."""

from hub.hf.adapters import fetch_tokenizer
from hub.hf.fetching import fetch, fetch_config, fetch_projector
from hub.hf.refs import ModelRef, parse_model

__all__ = ["ModelRef", "fetch", "fetch_config", "fetch_projector", "fetch_tokenizer", "parse_model"]
