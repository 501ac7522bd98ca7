"""Regression tracking: `bench perf` and `bench compare`, with one judge for both."""
