"""Input processors: how each kind of vision model takes a picture or a clip."""
