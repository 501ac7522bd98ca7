"""Ratings -> Split: which ratings an algorithm sees, and which it is scored on."""
