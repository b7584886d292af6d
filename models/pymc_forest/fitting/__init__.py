"""From a table to a posterior: rounds, workers and checkpoints."""
