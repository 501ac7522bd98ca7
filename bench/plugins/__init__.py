"""Find algorithms and read what the user asked for. Their code runs only in job processes."""
