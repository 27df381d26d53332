"""Searches for the best-scoring zone. Each takes many maps at once, one to a row."""
