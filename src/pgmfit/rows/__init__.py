"""Chunks to checked rows: states, numbers and weights."""
