"""One module for each area of the product. Each lists its rows in `CASES`, and is found by its file name."""
