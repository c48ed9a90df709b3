"""The Hugging Face Hub and its standard cache: naming, searching, fetching, listing and deleting models."""

from hub.store.fetching import fetch, fetch_config, fetch_projector, fetch_tokenizer, finish
from hub.store.refs import ModelRef, parse_model

__all__ = ["ModelRef", "fetch", "fetch_config", "fetch_projector", "fetch_tokenizer", "finish", "parse_model"]
