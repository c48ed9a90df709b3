"""The ways to run a model, behind one protocol, and the registry that chooses among them."""
