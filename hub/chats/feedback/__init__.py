"""Ratings and votes: what one holds, where they are kept, and their copy in a dataset on the Hub."""
