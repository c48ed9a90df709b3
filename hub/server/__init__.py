"""The page and the API on one port, and what stands between them and the network."""
