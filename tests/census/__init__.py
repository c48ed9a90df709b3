"""Every architecture that transformers generates text with, made small and held to stock `generate`."""
