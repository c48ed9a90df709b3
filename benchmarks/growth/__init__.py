"""What inputs cost at their usual size and at ten times that. `python -m benchmarks.growth` prints the table."""
