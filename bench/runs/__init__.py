"""A run: what was asked, the loop over its jobs, its results and its folder."""
