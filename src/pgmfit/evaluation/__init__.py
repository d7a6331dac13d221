"""Distances between models, and curves and scores of refits."""
