"""Prefill and decode over transformers' models, one bounded step at a time."""
