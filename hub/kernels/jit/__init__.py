"""The code that numba compiles. It imports no torch, so that a small child process can compile it."""
