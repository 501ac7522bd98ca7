"""File -> Ratings."""
