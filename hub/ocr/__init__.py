"""Reading documents page by page with any vision model."""
