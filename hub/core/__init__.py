"""The value types that every layer shares, and the small tools beside them. Importing any needs no heavy library."""
