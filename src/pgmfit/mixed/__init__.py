"""Conditional linear Gaussian networks: tables for the discrete nodes, and regressions for the continuous ones."""
