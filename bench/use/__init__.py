"""One model, fitted on everything, that speaks in the user's own ids."""
