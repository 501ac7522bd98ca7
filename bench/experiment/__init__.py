"""What was asked for, and the loop over its jobs."""
