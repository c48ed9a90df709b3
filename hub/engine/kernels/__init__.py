"""The address at which `python -m` compiles the kernels, which live in `hub.kernels`."""
