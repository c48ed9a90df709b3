"""Cases, run through candidates and scored."""
