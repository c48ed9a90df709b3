"""A model that an OpenAI-compatible server runs. Nothing here imports torch."""
