"""A GGUF model run by a `llama-server` of our own, so that its weights stay packed."""
