"""Implementations of the shared generation adapter."""
