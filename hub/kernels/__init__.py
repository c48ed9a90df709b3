"""The CPU kernels, and the modules that put them in a model. They know tensors and layers, not requests."""
