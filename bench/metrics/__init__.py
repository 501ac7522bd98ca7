"""Predictions and lists -> scores, and the statistics of scores."""
