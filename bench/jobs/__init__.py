"""Job -> [own process: fit, predict] -> Outcome."""
