"""Compile the kernels into numba's cache."""

from hub.kernels.jit.entry import fill_cache

fill_cache()
