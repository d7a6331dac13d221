"""Node models, and the priors."""
