"""What every other part speaks of: ratings, algorithms, their parameters, and the user's error."""
