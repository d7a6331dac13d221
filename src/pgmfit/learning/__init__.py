"""Models, their statistics, EM, and the fit that results."""
