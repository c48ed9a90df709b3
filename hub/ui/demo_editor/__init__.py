"""The owner's Demo tab, which writes a demo file and previews it."""
