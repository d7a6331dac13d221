"""What a model says about rows: their scores, predictions, and their gaps filled in."""
