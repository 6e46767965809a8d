"""The best one, or the best k, of a list of scores."""
