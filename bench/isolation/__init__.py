"""Run a function in a supervised process. Nothing here knows of algorithms."""
